/* The plan's layout, and what both sides work out from it. */
#include "protocol/plan.h"

#include "os/files.h"

#include <string.h>

static void codec_grant(struct codec *codec, void *message)
{
	struct grant *grant = message;

	codec_text(codec, &grant->target);
	codec_text(codec, &grant->source);
	codec_bool(codec, &grant->chosen);
	codec_bool(codec, &grant->writable);
}

static void codec_layer(struct codec *codec, void *message)
{
	struct plan_layer *layer = message;

	codec_text(codec, &layer->source);
	codec_text(codec, &layer->target);
	codec_u32(codec, &layer->volumes, VOLUME_BIT(VOLUME_COUNT) - 1);
	codec_bool(codec, &layer->is_bare);
}

void codec_planned_file(struct codec *codec, void *message)
{
	struct planned_file *file = message;

	codec_text(codec, &file->path);
	codec_u32(codec, &file->kind, FILE_DIRECTORY);
	codec_bytes(codec, &file->content);
	codec_bool(codec, &file->is_guest);
}

static void codec_limits(struct codec *codec, struct limits *limits)
{
	codec_u64(codec, &limits->address_space_bytes);
	codec_u64(codec, &limits->data_bytes);
	codec_u64(codec, &limits->stack_bytes);
	codec_u64(codec, &limits->file_bytes);
	codec_u64(codec, &limits->cpu_ns);
	codec_u64(codec, &limits->open_files);
	codec_u64(codec, &limits->processes);
	codec_u64(codec, &limits->main_stack_bytes);
}

void codec_toolchain_wish(struct codec *codec, void *message)
{
	struct toolchain_wish *wish = message;

	codec_text(codec, &wish->language);
	codec_text(codec, &wish->base);
	codec_text(codec, &wish->remedy);
	codec_strings(codec, &wish->programs);
	codec_strings(codec, &wish->paths);
	codec_strings(codec, &wish->files);
}

static void codec_wishes(struct codec *codec, struct wishes *wishes)
{
	codec_toolchain_wish(codec, &wishes->toolchain);
	codec_text(codec, &wishes->python_executable);
	codec_text(codec, &wishes->shared_env_source);
	codec_text(codec, &wishes->cache_source);
	codec_strings(codec, &wishes->read_only_paths);
	codec_strings(codec, &wishes->read_only_mounts);
	codec_strings(codec, &wishes->writable_mounts);
	codec_strings(codec, &wishes->deny_paths);
	codec_text(codec, &wishes->javascript_executable);
	codec_strings(codec, &wishes->preload);
	codec_strings(codec, &wishes->env);
	codec_u64(codec, &wishes->max_memory_bytes);
	codec_bool(codec, &wishes->warm);
	codec_bool(codec, &wishes->warm_always);
	codec_bool(codec, &wishes->skip_environment_setup);
	codec_bool(codec, &wishes->interactive);
	codec_bool(codec, &wishes->links_openssl);
	codec_bool(codec, &wishes->may_be_interactive);
	codec_bool(codec, &wishes->may_plot);
	codec_bool(codec, &wishes->storage_on_disk);
	codec_bool(codec, &wishes->in_wsl);
}

void codec_runtime(struct codec *codec, void *message)
{
	struct runtime *runtime = message;

	codec_text(codec, &runtime->executable);
	codec_strings(codec, &runtime->arguments);
	codec_strings(codec, &runtime->probe);
	codec_bool(codec, &runtime->probe_sets_up);
	codec_text(codec, &runtime->shared_env);
	codec_text(codec, &runtime->guest_dir);
	codec_text(codec, &runtime->files_dir);
	codec_strings(codec, &runtime->programs);
	codec_strings(codec, &runtime->installer_env);
	codec_bool(codec, &runtime->pauses_as_image);
	codec_strings(codec, &runtime->env);
	codec_text(codec, &runtime->tool_path);
	codec_strings(codec, &runtime->names);
	codec_text(codec, &runtime->remedy);
}

static void codec_template(struct codec *codec, struct template_plan *template)
{
	codec_strings(codec, &template->argv);
	codec_strings(codec, &template->env);
	codec_strings(codec, &template->reads);
	codec_text(codec, &template->site);
	codec_bool(codec, &template->preloads);
}

void codec_plan(struct codec *codec, void *message)
{
	struct plan *plan = message;

	codec_u32(codec, &plan->version, UINT32_MAX);
	codec_text(codec, &plan->name);
	codec_text(codec, &plan->launcher);
	codec_text(codec, &plan->launcher_path);
	codec_bool(codec, &plan->in_container);
	codec_text(codec, &plan->storage_dir);
	codec_u64(codec, &plan->disk_bytes);
	for (size_t volume = 0; volume < VOLUME_COUNT; volume++)
		codec_text(codec, &plan->volumes[volume]);
	codec_text(codec, &plan->guest_dir);
	codec_strings(codec, &plan->env);
	codec_strings(codec, &plan->network_env);
	codec_bool(codec, &plan->host_network);
	codec_bool(codec, &plan->keep_processes);
	codec_u32(codec, &plan->seccomp, SECCOMP_OFF);
	codec_strings(codec, &plan->blocked_syscalls);
	codec_limits(codec, &plan->limits);
	codec_u64(codec, &plan->total_memory_bytes);
	codec_u64(codec, &plan->millicpus);
	codec_text(codec, &plan->cgroup_parent);
	codec_text(codec, &plan->image_dir);
	codec_wishes(codec, &plan->wishes);
	codec_array(codec, &plan->layers, &plan->layer_count, sizeof(*plan->layers), codec_layer);
	codec_runtime(codec, &plan->runtime);
	codec_array(codec, &plan->grants, &plan->grant_count, sizeof(*plan->grants), codec_grant);
	codec_array(codec, &plan->files, &plan->file_count, sizeof(*plan->files),
	            codec_planned_file);
	codec_strings(codec, &plan->path);
	codec_template(codec, &plan->template);
	codec_strings(codec, &plan->offered);
	codec_u64(codec, &plan->processors);
	codec_array(codec, &plan->image_parts, &plan->image_part_count, sizeof(*plan->image_parts),
	            codec_planned_file);
}

int plan_find_storage(struct plan *plan, struct arena *arena, sbx_error *err)
{
	bool chosen = *plan->storage_dir;
	const char *dir = chosen ? plan->storage_dir : temporary_root();

	if (!chosen && !plan->wishes.storage_on_disk)
		return 0;
	const char *real = path_resolve(arena, dir);
	if (real && path_is_writable_directory(arena, dir)) {
		plan->storage_dir = real;
		return 0;
	}
	if (chosen)
		return fail_errno(err, SBX_EINVAL, "use {storage_dir} '%s' for the sandbox's files",
		                  dir);
	return fail_errno(err, SBX_EINVAL, "use TMPDIR '%s' for the sandbox's files", dir);
}

const char *volume_name(enum volume volume)
{
	static const char *const names[VOLUME_COUNT] = {
		[VOLUME_WORK] = "work", [VOLUME_TMP] = "tmp",     [VOLUME_HOME] = "home",
		[VOLUME_ENV] = "env",   [VOLUME_BUILD] = "build", [VOLUME_IMAGE] = "image",
	};

	return names[volume];
}

enum volume plan_volume_of(const struct plan *plan, const char *path)
{
	for (int volume = VOLUME_IMAGE - 1; volume >= 0; volume--)
		if (path_below(plan->volumes[volume], path))
			return (enum volume)volume;
	for (size_t i = 0; i < plan->image_part_count; i++)
		if (path_below(plan->image_parts[i].path, path))
			return VOLUME_IMAGE;
	return *plan->image_dir && strcmp(path, "/") == 0 ? VOLUME_IMAGE : VOLUME_COUNT;
}

uint32_t plan_layered_volumes(const struct plan *plan)
{
	uint32_t volumes = 0;

	for (size_t i = 0; i < plan->layer_count; i++)
		volumes |= plan->layers[i].volumes;
	return volumes;
}

const char *plan_layer_path(struct arena *arena, const struct plan_layer *layer, enum volume volume)
{
	return layer->is_bare ? layer->source
	                      : arena_printf(arena, "%s/%s", layer->source, volume_name(volume));
}

bool plan_has_image(const struct plan *plan)
{
	return plan->in_container || *plan->image_dir;
}

const char *plan_variable(const struct plan *plan, const char *name)
{
	const char *given = strings_get(&plan->wishes.env, name);

	return given ? given : strings_get(&plan->env, name);
}

uint64_t plan_memory_bytes(const struct plan *plan)
{
	const uint64_t limits[] = {plan->limits.address_space_bytes, plan->limits.data_bytes,
	                           plan->total_memory_bytes};
	uint64_t least = 0;

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i] && (!least || limits[i] < least))
			least = limits[i];
	return least;
}

uint64_t plan_tools_memory_bytes(const struct plan *plan)
{
	const uint64_t least_bytes = UINT64_C(2) << 30, bytes = plan->total_memory_bytes;

	return bytes && bytes < least_bytes ? least_bytes : bytes;
}

uint64_t plan_stack_bytes(const struct plan *plan)
{
	return plan->limits.stack_bytes ? plan->limits.stack_bytes : plan->limits.main_stack_bytes;
}
