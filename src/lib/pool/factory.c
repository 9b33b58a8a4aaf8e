/* What a pool does to one sandbox, and how its libraries reach each of them. */
#include "lib/pool/factory.h"

#include "lib/call/installer.h"
#include "lib/language/language.h"
#include "lib/steps/blocking.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/wait.h"

enum {
	ANSWER_SECONDS = 10,
	ARCHIVE_SECONDS = 600
};

#define ARCHIVE_MAX_BYTES (UINT64_C(16) << 30)

/* Takes the result of a command that the pool needs to succeed. */
static int require_success(sbx_result *result, const char *action, sbx_error *err)
{
	int code = 0;

	if (!result_succeeded(result)) {
		code = fail(err, SBX_ECOMMAND, "cannot %s: the command ended with status %u (%s)",
		            action, result->outcome.exit_code,
		            sbx_termination_name(sbx_result_termination(result)));
		if (result->errors.size > 0)
			buffer_free(&result->out);
		result_quote(result, err);
	}
	sbx_result_free(result);
	return code;
}

/*
 * Through tar, because an environment holds links, which a copy refuses. The host never reads it.
 */
static int run_tar(sbx_result **out, struct sandbox *sandbox, const char *operation,
                   struct bytes input, const struct progress *progress, sbx_error *err)
{
	const char *argv[] = {"tar", operation, "-", ".", NULL};
	const sbx_request request = {
		.action = ACTION_EXEC,
		.argv = {argv, ARRAY_SIZE(argv) - 1},
		.workdir = sandbox->plan.volumes[VOLUME_ENV],
		.input = input,
		.input_fd = -1,
		.timeout = {true, ARCHIVE_SECONDS * NS_PER_SECOND},
	};

	return sandbox_call(out, sandbox, &request, progress, err);
}

static int pack_libraries(struct factory *factory, sbx_config *config, sbx_error *err)
{
	struct sandbox *builder;
	sbx_result *result = NULL;

	TRY(sandbox_open(&builder, config, NULL, err));
	builder->config->max_output_bytes = ARCHIVE_MAX_BYTES;
	int code = run_tar(&result, builder, "-cf", (struct bytes){0}, NULL, err);
	sandbox_close(builder, true, NULL);
	if (code < 0)
		return code;
	AUTO_BUFFER archive = result->out;
	result->out = (struct buffer){0};
	TRY(require_success(result, "pack the pool's libraries with the image's tar", err));
	if (temporary_map(&factory->packed, (struct bytes){archive.data, archive.size}) < 0)
		return fail_errno(err, SBX_EIO, "keep the pool's libraries in '%s'",
		                  temporary_root());
	return 0;
}

/* How the commands end does not matter: a lease compiles what it lacks, and reports bad flags. */
static int prime_compiler(struct sandbox *builder, const char *primer, sbx_error *err)
{
	const char *argv[] = {"cp", "-RL", builder->plan.volumes[VOLUME_BUILD], PRIMED_DIR_NAME,
	                      NULL};
	const sbx_request run = {
		.action = ACTION_RUN, .data = bytes_of_text(primer), .input_fd = -1};
	const sbx_request keep = {
		.action = ACTION_EXEC,
		.argv = {argv, ARRAY_SIZE(argv) - 1},
		.workdir = builder->plan.volumes[VOLUME_ENV],
		.input_fd = -1,
		.timeout = {true, ARCHIVE_SECONDS * NS_PER_SECOND},
	};

	TRY(sandbox_call(NULL, builder, &run, NULL, err));
	return sandbox_call(NULL, builder, &keep, NULL, err);
}

/*
 * The builder runs nothing more. It stays so that its agent removes the files if the caller dies.
 */
static int share_libraries(struct factory *factory, sbx_config *config, sbx_error *err)
{
	config->preload = (struct strings){0};
	config->disk_limit_bytes = 0;
	config->shares_env = true;
	/* It needs no template, but a compiler may start from the user's cache. */
	if (!config->language->primer)
		TRY(sbx_config_set(config, "warm", "false", err));
	TRY(sandbox_open(&factory->builder, config, NULL, err));
	installer_free(&factory->builder->network.installer, true);
	if (config->language->primer)
		TRY(prime_compiler(factory->builder, config->language->primer, err));

	const struct sandbox *builder = factory->builder;
	struct arena *arena = &factory->config->arena;
	factory->config->shared_env_source = arena_printf(
		arena, "%s/%s/env", builder->readiness.storage_dir, builder->plan.name);
	return arena->failed ? fail_memory(err) : 0;
}

int factory_prepare(struct factory *factory, const sbx_config *config, sbx_error *err)
{
	sbx_config *building;

	if (config->container_id || config->commit_container)
		return fail(err, SBX_EINVAL,
		            "a pool gives each lease a new container, so it cannot honour {%s}",
		            config->container_id ? "container_id" : "commit_container");
	TRY(sbx_config_copy(&factory->config, config, err));
	factory->config->is_pooled = true;
	/* Otherwise the image would be fetched and removed again for every lease. */
	if (backend_has_container(config->backend) && !config->given.keep_template)
		TRY(sbx_config_set(factory->config, "keep_template", "true", err));
	if (config->libraries.count == 0 &&
	    !(backend_is_local(config->backend) && config->language->primer))
		return 0;
	TRY(sbx_config_copy(&building, factory->config, err));
	factory->config->libraries = (struct strings){0};
	/* Templates load what the builder installs, so nothing of a payload's may be in it. */
	sbx_config_set_snapshot(building, NULL);
	building->project_dir = NULL;
	building->given.project_dir = false;
	building->writable_mounts = (struct strings){0};
	int code = backend_is_local(config->backend) ? share_libraries(factory, building, err)
	                                             : pack_libraries(factory, building, err);
	sbx_config_free(building);
	return code;
}

void factory_end(struct factory *factory, bool owned)
{
	if (factory->builder && owned)
		sandbox_close(factory->builder, true, NULL);
	else if (factory->builder)
		sandbox_forget(factory->builder);
	temporary_unmap(&factory->packed);
	factory->builder = NULL;
}

static int unpack_libraries(const struct factory *factory, struct sandbox *sandbox,
                            const struct progress *progress, sbx_error *err)
{
	sbx_result *result;

	TRY(run_tar(&result, sandbox, "-xof", factory->packed, progress, err));
	return require_success(result, "unpack the pool's libraries", err);
}

int factory_open(struct sandbox **out, const struct factory *factory, const sbx_config *lease,
                 const struct progress *progress, sbx_error *err)
{
	struct sandbox *sandbox = NULL;
	sbx_config *config;

	TRY(sbx_config_copy(&config, factory->config, err));
	if (lease)
		sbx_config_set_snapshot(config, lease->snapshot);
	int code = lease && lease->resumes ? config_take_network(config, lease, err) : 0;
	if (code == 0)
		code = sandbox_open(&sandbox, config, progress, err);
	sbx_config_free(config);
	TRY(code);
	if (factory->packed.data && !(lease && lease->resumes))
		code = unpack_libraries(factory, sandbox, progress, err);
	if (code < 0)
		sandbox_close(sandbox, true, NULL);
	else
		*out = sandbox;
	return code;
}

bool member_has_hung_up(const struct sandbox *sandbox)
{
	const struct link *link = &sandbox->deployment.link;
	struct awaited watched[] = {{link->fd, WAIT_HANG_UP}, {link->child.ended_fd, WAIT_READ}};

	return wait_any(watched, ARRAY_SIZE(watched), WAIT_NOT_AT_ALL) > 0 ||
	       proxy_has_ended(sandbox->network.proxy);
}

bool member_answers(struct sandbox *sandbox)
{
	const sbx_request request = {.action = ACTION_PING, .input_fd = -1};
	struct poller timer = POLLER_NONE;

	if (poller_open(&timer) == 0)
		poller_set_alarm(&timer, clock_now_ns() + ANSWER_SECONDS * NS_PER_SECOND);
	int code = sandbox_call(NULL, sandbox, &request, &(struct progress){.cancel_fd = timer.fd},
	                        NULL);
	poller_close(&timer);
	return code != SBX_ECANCELLED && !sandbox->broken && !member_has_hung_up(sandbox);
}

/* A lease can change anything in a container, its agent included, and anywhere its network. */
bool member_clean(struct sandbox *sandbox)
{
	const sbx_request request = {.action = ACTION_RESET, .input_fd = -1};

	installer_free(&sandbox->network.installer, true);
	return backend_is_local(sandbox->config->backend) && sandbox->network.changes == 0 &&
	       sandbox_call(NULL, sandbox, &request, NULL, NULL) == 0;
}

int member_install(struct sandbox *sandbox, const struct strings *libraries,
                   const struct progress *progress, sbx_error *err)
{
	const sbx_request request = {
		.action = ACTION_INSTALL, .libraries = *libraries, .input_fd = -1};
	sbx_result *result;

	if (libraries->count == 0)
		return 0;
	TRY(sandbox_call(&result, sandbox, &request, progress, err));
	return require_success(result, "install the lease's libraries", err);
}
