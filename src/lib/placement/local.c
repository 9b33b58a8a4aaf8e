/* The agent as a child of the caller, building sandboxes on this machine. */
#include "lib/placement/placement.h"

#include "base/path.h"
#include "lib/language/language.h"
#include "lib/placement/local_image.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/self.h"
#include "os/tree.h"

enum {
	EXIT_GRACE_MS = 120000
};

int local_check_limits(const sbx_config *config, sbx_error *err)
{
	for (size_t i = 0; i < config->read_only_paths.count; i++)
		if (path_is_windows_absolute(config->read_only_paths.items[i]))
			return fail(err, SBX_EINVAL,
			            "{read_only_paths} needs a path of Linux on the %s backend, "
			            "not '%s'",
			            config->backend->name, config->read_only_paths.items[i]);
	if (config->storage_dir && config->disk_limit_bytes)
		return fail(
			err, SBX_EINVAL,
			"{disk_limit_bytes} cannot be enforced on a {storage_dir}; leave one out, "
			"or put the directory on a file system of that size");
	if (config->cgroup_parent && !config->total_memory_bytes && !config->millicpus)
		return fail(err, SBX_EINVAL,
		            "{cgroup_parent} needs {total_memory_bytes} or {cpus}");
	return 0;
}

static int check(const sbx_config *config, sbx_error *err)
{
	TRY(local_image_check(config, err));
	if (self_system() == SYSTEM_LINUX)
		return local_check_limits(config, err);
	int code = fail(err, SBX_EBACKEND, "the %s backend needs Linux; ", config->backend->name);
	if (self_system() == SYSTEM_WINDOWS)
		error_append(err, "set {distribution} to one of WSL2, ");
	error_append(err, "set {ssh_host} to a Linux machine, or use {backend}=\"docker\"");
	return code;
}

int local_plan_sandbox(struct deployment *deployment, sbx_error *err)
{
	const sbx_config *config = deployment->config;
	struct plan *plan = deployment->plan;

	plan->volumes[VOLUME_HOME] = "/.sandbox/home";
	plan->volumes[VOLUME_ENV] = "/.sandbox/env";
	plan->volumes[VOLUME_BUILD] = "/.sandbox/build";
	plan->guest_dir = "/.sandbox/guest";
	plan->storage_dir = config->storage_dir ? config->storage_dir : "";
	plan->wishes.storage_on_disk = !config->backend->files_in_memory || config->shares_env;
	plan->disk_bytes = config->disk_limit_bytes;
	plan->host_network = config->network == NETWORK_HOST;
	plan->seccomp = config->seccomp;
	plan->blocked_syscalls = config->blocked_syscalls;
	plan->launcher_path = config->bwrap_path ? config->bwrap_path : config->nsjail_path;
	plan->total_memory_bytes = config->total_memory_bytes;
	plan->millicpus = config->millicpus;
	plan->cgroup_parent = config->cgroup_parent;
	if (path_below("/etc", plan->volumes[VOLUME_WORK]))
		return fail(err, SBX_EINVAL,
		            "{workdir} cannot lie in /etc, which is read-only in the sandbox");
	STRINGS_ADD(deployment->arena, &plan->env, "PATH=/usr/local/bin:/usr/bin:/bin",
	            "TMPDIR=/tmp", "LANG=C.UTF-8",
	            arena_printf(deployment->arena, "HOME=%s", plan->volumes[VOLUME_HOME]));
	return 0;
}

static void plan_cache(struct deployment *deployment)
{
	const sbx_config *config = deployment->config;
	const struct strings *writable = &config->writable_mounts;

	for (size_t i = 1; i < writable->count; i += 2)
		if (cache_overlaps(writable->items[i]))
			deployment->exposes_cache = true;
	if (config->warm && config->language->shortcut && !config->image && !config->is_installer &&
	    !deployment->exposes_cache && !deployment->shuns_cache)
		deployment->cache = cache_open(deployment->arena);
	deployment->plan->wishes.cache_source = deployment->cache.ready;
}

static int plan_here(struct deployment *deployment, sbx_error *err)
{
	TRY(local_plan_sandbox(deployment, err));
	plan_cache(deployment);
	return plan_find_storage(deployment->plan, deployment->arena, err);
}

static int run_agent(struct deployment *deployment, struct link *link, sbx_error *err)
{
	const char *agent;

	TRY(placement_find_agent(&agent, deployment->arena, err));
	const char *const argv[] = {agent, "local",
	                            arena_printf(deployment->arena, "%ld", self_id()), NULL};
	/* It needs the caller's environment to find the runtime, and then drops it. */
	return placement_connect(link, argv, NULL, -1, err);
}

static int start(struct deployment *deployment, const struct progress *progress, sbx_error *err)
{
	(void)progress;
	deployment->link.state = deployment;
	return run_agent(deployment, &deployment->link, err);
}

static bool has_cgroups(const struct plan *plan)
{
	return plan->total_memory_bytes || plan->millicpus;
}

/* Only an agent that was killed leaves anything, and only on the disk or among the cgroups. */
static bool may_have_leftovers(struct deployment *deployment)
{
	const struct plan *plan = deployment->plan;

	if (!deployment->link.state || deployment->link.child.status == 0)
		return false;
	return *plan->storage_dir || has_cgroups(plan);
}

static int sweep(struct deployment *deployment, sbx_error *err)
{
	struct link link = {.fd = -1, .child = CHILD_NONE};

	TRY(run_agent(deployment, &link, err));
	struct channel channel = {.out_fd = link.fd};
	message_send(&channel, FRAME_SWEEP, 1, codec_plan, deployment->plan);
	int code = channel_drain(&channel, clock_after_ms(EXIT_GRACE_MS), err);
	channel_free(&channel);
	placement_disconnect(&link, EXIT_GRACE_MS);
	return code;
}

static int stop(struct deployment *deployment, bool opened, sbx_error *err)
{
	const struct plan *plan = deployment->plan;

	(void)opened;
	placement_disconnect(&deployment->link, EXIT_GRACE_MS);
	if (!may_have_leftovers(deployment))
		return 0;
	int swept = sweep(deployment, err);
	const char *storage =
		arena_printf(deployment->arena, "%s/%s", plan->storage_dir, plan->name);
	/* A sweep takes more descriptors than the link has given back. This does not. */
	if (*plan->storage_dir && tree_remove(AT_FDCWD, storage) < 0)
		return fail_errno(err, SBX_ESANDBOX, "remove the sandbox's files in '%s'", storage);
	return has_cgroups(plan) ? swept : 0;
}

const struct placement local_placement = {
	.check = check, .plan = plan_here, .start = start, .stop = stop};
