/* What a config's options mean together with its backend and its language. */
#include "lib/plan/plan.h"

#include "lib/config/options.h"
#include "lib/language/language.h"
#include "lib/placement/proxy.h"
#include "lib/snapshot/project.h"
#include "os/files.h"
#include "os/self.h"

#include <stdlib.h>
#include <string.h>

int sbx_config_new(sbx_config **out, sbx_error *err)
{
	TRY(config_new(out, err));
	(*out)->backend = backend_default();
	(*out)->language = &python_language;
	return 0;
}

/* Absolute, so that a fork means the same directory after the caller has moved to another. */
static int set_project(sbx_config *config, const char *path, sbx_error *err)
{
	const char *home = getenv("HOME");
	AUTO_ARENA arena = {0};

	if (home && path[0] == '~' && (path[1] == '/' || !path[1]))
		path = arena_printf(&arena, "%s%s", home, path + 1);
	const char *absolute = path_absolute(&arena, path);
	if (!absolute || arena.failed)
		return fail_errno(err, SBX_EINVAL, "find {project_dir} '%s'", path);
	return config_set(config, "project_dir", absolute, err);
}

int sbx_config_set(sbx_config *config, const char *option, const char *value, sbx_error *err)
{
	if (strcmp(option, "backend") == 0)
		TRY(backend_find(&config->backend, value ? value : "", err));
	if (strcmp(option, "lang") == 0)
		TRY(language_choose(&config->language, value ? value : "", err));
	if (strcmp(option, "project_dir") == 0 && value && *value)
		return set_project(config, value, err);
	return config_set(config, option, value, err);
}

static int check_files(const sbx_config *config, sbx_error *err)
{
	if ((config->snapshot || config->project_dir) && config->container_id)
		return fail(err, SBX_EINVAL,
		            "a snapshot or a project needs a container of its own; leave out "
		            "{container_id}");
	if (config->project_dir &&
	    (placement_of(config) == &far_placement || self_system() != SYSTEM_LINUX))
		return fail(err, SBX_EINVAL,
		            "{project_dir} needs a caller on Linux, with a local backend on that "
		            "same machine or a container; copy the directory in and out instead");
	if (config->project_dir && config->resumes &&
	    !project_is_below(config->snapshot, config->project_dir))
		return fail(err, SBX_EINVAL,
		            "the snapshot was not taken on this {project_dir}; open a new session "
		            "from it");
	/* With a namespace of its own, a payload could have the kernel write the bits for it. */
	if (config->writable_mounts.count > 0 && config->seccomp != SECCOMP_ALLOWLIST)
		return fail(
			err, SBX_EINVAL,
			"{writable_mounts} needs the default {seccomp}, which alone keeps set-id "
			"files out of it");
	return snapshot_check_owner(config->snapshot, err);
}

static int check_scopes(const sbx_config *config, unsigned scope, sbx_error *err)
{
	const struct backend *backend = config->backend;
	const struct option *option =
		config_find_unhonoured(config, scope | backend->scope, backend->more_options);

	if (!option)
		return 0;
	if (option->scope == SCOPE_POOL)
		return fail(err, SBX_EINVAL, "{%s} is an option of pools, not of sessions",
		            option->shown.name);
	return fail(err, SBX_EINVAL, "the %s backend cannot honour {%s}; the %s backend can",
	            backend->name, option->shown.name, backend_for(option->scope)->name);
}

static int check_policy(const sbx_config *config, sbx_error *err)
{
	AUTO_ARENA arena = {0};

	TRY(proxy_check_backend(config, err));
	return config_policy(&(struct policy){0}, &arena, config, err);
}

static int check_warmth(const sbx_config *config, sbx_error *err)
{
	bool preloads = config->preload.count > 0, always = config->warm == WARM_ALWAYS;

	if (preloads && config->language != &python_language)
		return fail(err, SBX_EINVAL, "{preload} needs {lang} python, not %s",
		            config->language->name);
	if (preloads && !always && backend_has_container(config->backend))
		return fail(err, SBX_EINVAL,
		            "the %s backend cannot honour {preload} unless {warm} is always; the "
		            "native backend can",
		            config->backend->name);
	if (config->keep_processes && (preloads || always) && !(always && config->interactive))
		return fail(err, SBX_EINVAL,
		            preloads ? "with {keep_processes}, Python starts afresh for each call; "
		                       "leave out {preload}"
		                     : "with {keep_processes}, each call starts afresh; leave out "
		                       "{warm}");
	return 0;
}

int config_check(const sbx_config *config, unsigned scope, sbx_error *err)
{
	const struct placement *placement = placement_of(config);
	const char *language = config->language->name;
	bool python = config->language == &python_language;

	TRY(check_scopes(config, scope, err));
	if (config_uses_proxy(config))
		TRY(check_policy(config, err));
	if (config->enable_plotting && !config->language->plots)
		return fail(err, SBX_ENOPLOT, "plots cannot be captured in %s", language);
	if (config->compile_flags.count > 0 && !config->language->compiled)
		return fail(err, SBX_EINVAL, "{compile_flags} needs a compiled language, not %s",
		            language);
	if (backend_has_container(config->backend) &&
	    !(config->backend->scope & SCOPE_MICROMAMBA) && !config->language->image &&
	    !config->image && !config->dockerfile && !config->container_id && !config->pod_manifest)
		return fail(err, SBX_EINVAL, "%s has no default image; set {image}", language);
	TRY(check_warmth(config, err));
	if (config->interactive && !python)
		return fail(err, SBX_ELANGUAGE, "interactive sessions run python, not %s",
		            language);
	if (config->keep_processes && config->interactive && config->cpu_limit_ns)
		return fail(err, SBX_EINVAL,
		            "with {keep_processes}, {cpu_time_limit} cannot be kept for each cell; "
		            "use {cpus} or a timeout");
	if (config->given.blocked_syscalls && config->seccomp != SECCOMP_DENYLIST)
		return fail(err, SBX_EINVAL, "{blocked_syscalls} needs {seccomp} to be denylist");
	if (config->guest_python && placement == &local_placement)
		return fail(err, SBX_EINVAL,
		            "{guest_python} is for another machine; on this one, set "
		            "{python_executable}");
	TRY(check_files(config, err));
	if (config->min_pool_size > config->max_pool_size)
		return fail(err, SBX_EINVAL, "{min_pool_size} cannot exceed {max_pool_size}");
	return placement->check ? placement->check(config, err) : 0;
}
