/* The plan: what every backend has, then the placement's part, and last the user's variables. */
#include "lib/plan/plan.h"

#include "lib/language/language.h"
#include "os/files.h"

#include <string.h>

enum {
	MAX_ENVIRONMENT_BYTES = 512 << 10,
	MAIN_STACK_BYTES = 1 << 30, /* where there is no memory limit */
	CONTAINER_INTERPRETER_BYTES = 1 << 30,
};

/* An interactive interpreter preloads for itself, and need not wait for another to do so too. */
static bool starts_warm(const sbx_config *config)
{
	return config->warm && config->language->starts_warm && !config->keep_processes &&
	       !(config->warm == WARM_ALWAYS && config->interactive);
}

static struct wishes wishes_of(struct arena *arena, const sbx_config *config)
{
	return (struct wishes){
		.toolchain = language_toolchain(arena, config->language),
		.python_executable = config->python_executable,
		.shared_env_source = config->shared_env_source,
		.read_only_paths = config->image ? (struct strings){0} : config->read_only_paths,
		.read_only_mounts = config->read_only_mounts,
		.writable_mounts = config->writable_mounts,
		.preload = config->preload,
		.warm = starts_warm(config),
		.warm_always = config->warm == WARM_ALWAYS && !config->snapshot,
		.skip_environment_setup = config->skip_environment_setup,
		.interactive = config->interactive,
		.may_be_interactive = config->interactive || config->is_pooled,
		.may_plot = config->enable_plotting || config->interactive || config->is_pooled,
		.links_openssl = config->conventions == CONVENTIONS_SANDBOXFUSION,
	};
}

static struct limits limits_of(const sbx_config *config)
{
	return (struct limits){
		.address_space_bytes = config->memory_limit_bytes,
		.data_bytes = config->data_limit_bytes,
		.stack_bytes = config->stack_limit_bytes,
		.file_bytes = config->file_limit_bytes,
		.cpu_ns = config->cpu_limit_ns,
		.open_files = config->open_files_limit,
		.processes = backend_is_local(config->backend) ? config->process_limit : 0,
	};
}

/* max_memory is a data limit too, and the lower of the two holds. */
static void plan_max_memory(struct plan *plan, const sbx_config *config)
{
	uint64_t wanted = config->max_memory_bytes;

	if (plan->in_container && config->interactive && !config->given.max_memory)
		wanted = CONTAINER_INTERPRETER_BYTES;
	if (wanted && (!plan->limits.data_bytes || plan->limits.data_bytes >= wanted))
		plan->limits.data_bytes = plan->wishes.max_memory_bytes = wanted;
}

/* A sanitizer's runtime lays out the address space itself. */
static bool is_sanitized(const sbx_config *config)
{
	for (size_t i = 0; i < config->compile_flags.count; i++)
		if (strstr(config->compile_flags.items[i], "-fsanitize="))
			return true;
	return false;
}

/* On SandboxFusion, the main stack may grow to the memory limit. */
static void plan_main_stack(struct plan *plan, const sbx_config *config)
{
	uint64_t memory_bytes = plan_memory_bytes(plan);

	if (config->conventions == CONVENTIONS_SANDBOXFUSION && !plan->limits.stack_bytes &&
	    !is_sanitized(config))
		plan->limits.main_stack_bytes = memory_bytes ? memory_bytes : MAIN_STACK_BYTES;
}

static int add_variables(struct deployment *deployment, const struct strings *variables,
                         sbx_error *err)
{
	struct strings *env = &deployment->plan->wishes.env;
	size_t total_bytes = 0;

	for (size_t i = 0; i < variables->count; i++)
		strings_put(deployment->arena, env, variables->items[i]);
	for (size_t i = 0; i < env->count; i++)
		total_bytes += strlen(env->items[i]);
	if (total_bytes > MAX_ENVIRONMENT_BYTES)
		return fail(err, SBX_EINVAL, "{env} and {env_vars} can hold 512 KiB in all");
	return 0;
}

int plan_make(struct deployment *deployment, sbx_error *err)
{
	const sbx_config *config = deployment->config;
	struct arena *arena = deployment->arena;
	struct plan *plan = deployment->plan;

	*plan = (struct plan){
		.version = PROTOCOL_VERSION,
		.name = arena_printf(arena, "llm-sandbox-%s", path_random_name(arena)),
		.launcher = config->backend->launcher,
		.in_container = backend_has_container(config->backend),
		.volumes[VOLUME_WORK] = path_normalize(arena, "/", config->workdir),
		.volumes[VOLUME_TMP] = "/tmp",
		.volumes[VOLUME_IMAGE] = "/",
		.keep_processes = config->keep_processes,
		.image_dir = "",
		.seccomp = SECCOMP_OFF,
		.limits = limits_of(config),
		.wishes = wishes_of(arena, config),
	};
	strings_add(arena, &plan->env, "PYTHONUNBUFFERED=1");
	TRY(placement_of(config)->plan(deployment, err));
	plan_max_memory(plan, config);
	plan_main_stack(plan, config);
	TRY(add_variables(deployment, &config->env, err));
	TRY(add_variables(deployment, &config->env_vars, err));
	return arena->failed ? fail_memory(err) : 0;
}
