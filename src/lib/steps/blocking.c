/* Opening a sandbox, and driving one call on it to its end. */
#include "lib/steps/blocking.h"

#include "base/quantity.h"
#include "lib/placement/local_image.h"
#include "lib/plan/plan.h"
#include "lib/snapshot/image.h"
#include "lib/snapshot/project.h"
#include "lib/steps/steps.h"
#include "os/clock.h"

#include <stdlib.h>

enum {
	START_TIMEOUT_SECONDS = 120,
	/* src/guest/kernel.py has these too. */
	NO_IPYTHON_STATUS = 69,
	PRELOAD_FAILED_STATUS = 68,
};

int call_complete(sbx_result **out, sbx_call *call, const struct progress *progress, sbx_error *err)
{
	struct awaited watched[] = {{sbx_call_fd(call), WAIT_READ},
	                            {progress ? progress->cancel_fd : -1, WAIT_READ}};
	while (!sbx_call_step(call)) {
		if (wait_any(watched, ARRAY_SIZE(watched), 0) > 0 && watched[1].ready) {
			sbx_call_free(call);
			return fail(err, SBX_ECANCELLED, "opening the sandbox was cancelled");
		}
	}
	int code = sbx_call_finish(out, call, err);
	sbx_call_free(call);
	return code;
}

static int sandbox_call_as(sbx_result **out, struct sandbox *sandbox, const sbx_config *config,
                           const sbx_request *request, const struct progress *progress,
                           sbx_error *err)
{
	struct scheduler scheduler = scheduler_new(config, sandbox);
	sbx_call *call;

	scheduler.is_passing = true;
	TRY(steps_start(&call, &scheduler, request, err));
	return call_complete(out, call, progress, err);
}

int sandbox_call(sbx_result **out, struct sandbox *sandbox, const sbx_request *request,
                 const struct progress *progress, sbx_error *err)
{
	return sandbox_call_as(out, sandbox, sandbox->config, request, progress, err);
}

static int run_empty_cell(struct sandbox *sandbox, const sbx_config *config,
                          const struct progress *progress, sbx_error *err)
{
	const sbx_request request = {.action = ACTION_RUN,
	                             .input_fd = -1,
	                             .timeout = {true, START_TIMEOUT_SECONDS * NS_PER_SECOND}};
	sbx_result *result;
	int code = 0;

	TRY(sandbox_call_as(&result, sandbox, config, &request, progress, err));
	if (result->outcome.exit_code == NO_IPYTHON_STATUS)
		code = fail(err, SBX_EMISSING,
		            "the runtime cannot import IPython; install it there, add "
		            "{libraries}=[\"ipython\"], or use {kernel_type}=\"python\"");
	else if (result->outcome.exit_code == PRELOAD_FAILED_STATUS)
		code = fail(
			err, SBX_EINVAL,
			"{preload} takes modules that the interpreter can import, and one failed");
	else if (!result_succeeded(result))
		code = fail(err, SBX_ESANDBOX,
		            "the interactive interpreter ended with status %u as it started",
		            result->outcome.exit_code);
	if (code < 0)
		result_quote(result, err);
	sbx_result_free(result);
	return code;
}

/* Few images have IPython, and whoever names it expects a container to get it. */
static bool may_install_ipython(const struct sandbox *sandbox, const sbx_config *config)
{
	return config->kernel_type == KERNEL_IPYTHON && sandbox->plan.in_container &&
	       config->network != NETWORK_NONE && !config->skip_environment_setup;
}

static int start_kernel(struct sandbox *sandbox, const sbx_config *config,
                        const struct progress *progress, sbx_error *err)
{
	const sbx_request install = {.action = ACTION_INSTALL,
	                             .libraries = {(const char *[]){"ipython", NULL}, 1},
	                             .input_fd = -1};
	/* A pool's member does not know yet what kind of session will lease it. */
	bool is_idle_member = config->is_pooled && config == sandbox->config;

	if (sandbox->base && sandbox->base->has_variables && !is_idle_member)
		return sandbox_call_as(NULL, sandbox, config,
		                       &(sbx_request){.action = ACTION_RESUME, .input_fd = -1},
		                       progress, err);
	if (!config->interactive)
		return 0;
	int code = run_empty_cell(sandbox, config, progress, err);
	if (code != SBX_EMISSING || !may_install_ipython(sandbox, config))
		return code;
	TRY(sandbox_call(NULL, sandbox, &install, progress, err));
	return run_empty_cell(sandbox, config, progress, err);
}

int sandbox_begin_session(struct sandbox *sandbox, const sbx_config *config,
                          const struct progress *progress, sbx_error *err)
{
	const sbx_request offer = {.action = ACTION_OFFER_TOOLS, .input_fd = -1};

	/* From here on, a change of the host's to a project gets a later stamp. */
	if (sandbox->base)
		clock_outwait_stamp(sandbox->base->since_ns);
	if (config->tools.count > 0)
		TRY(sandbox_call(NULL, sandbox, &offer, progress, err));
	return start_kernel(sandbox, config, progress, err);
}

/* Ahead of the agent, so that the template has the variables that lead to it. */
static int start_proxy(struct sandbox *sandbox, const struct progress *progress, sbx_error *err)
{
	struct proxy **proxy = &sandbox->network.proxy;

	TRY(proxy_instruct(proxy, &sandbox->deployment, sandbox->config, progress, err));
	for (size_t i = 0; i < (*proxy)->wiring.env.count; i++)
		strings_add(&sandbox->arena, &sandbox->plan.network_env,
		            arena_text(&sandbox->arena, (*proxy)->wiring.env.items[i]));
	return sandbox->arena.failed ? fail_memory(err) : 0;
}

static int start(struct sandbox *sandbox, const struct progress *progress, sbx_error *err)
{
	const struct link *link = &sandbox->deployment.link;

	TRY(plan_make(&sandbox->deployment, err));
	sandbox->base = snapshot_retain(sandbox->config->snapshot);
	if (sandbox->config->image && !sandbox->plan.in_container)
		TRY(local_image_obtain(&sandbox->deployment, progress, err));
	TRY(snapshot_add_image(&sandbox->base, &sandbox->plan, err));
	if (sandbox->config->project_dir)
		TRY(project_add(&sandbox->base, sandbox->config->project_dir,
		                sandbox->config->storage_dir, err));
	if (placement_of(sandbox->config) == &local_placement)
		snapshot_plan(&sandbox->plan, &sandbox->arena, sandbox->base);
	if (config_uses_proxy(sandbox->config))
		TRY(start_proxy(sandbox, progress, err));
	TRY(placement_of(sandbox->config)->start(&sandbox->deployment, progress, err));
	sandbox->channel = (struct channel){
		.in_fd = link->fd, .out_fd = link->fd, .max_body_bytes = FRAME_MAX_FROM_AGENT};
	TRY(sandbox_call(NULL, sandbox, &(sbx_request){.action = ACTION_PREPARE, .input_fd = -1},
	                 progress, err));
	return sandbox_begin_session(sandbox, sandbox->config, progress, err);
}

/* `lost_cache` says so of the attempt before this one, and then of this one. */
static int try_open(struct sandbox **out, bool *lost_cache, const sbx_config *config,
                    const struct progress *progress, sbx_error *err)
{
	static const struct progress unwatched = {.cancel_fd = -1};
	sbx_config *copy;

	TRY(sbx_config_copy(&copy, config, err));
	struct sandbox *sandbox = calloc(1, sizeof(*sandbox));
	if (!sandbox) {
		sbx_config_free(copy);
		return fail_memory(err);
	}
	sandbox->config = copy;
	sandbox->deployment = (struct deployment){&sandbox->arena, copy, &sandbox->plan,
	                                          .link = {.fd = -1, .child = CHILD_NONE},
	                                          .shuns_cache = *lost_cache};
	int code = start(sandbox, progress ? progress : &unwatched, err);
	*lost_cache = cache_is_lost(&sandbox->deployment.cache);
	if (code < 0)
		sandbox_close(sandbox, false, NULL);
	else
		*out = sandbox;
	return code;
}

/* The user may delete the cache of compilers at any time, even as it is being mounted. */
int sandbox_open(struct sandbox **out, const sbx_config *config, const struct progress *progress,
                 sbx_error *err)
{
	bool lost_cache = false;
	int code = try_open(out, &lost_cache, config, progress, err);

	if (code < 0 && code != SBX_ECANCELLED && lost_cache)
		code = try_open(out, &lost_cache, config, progress, err);
	return code;
}
