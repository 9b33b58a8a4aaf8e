/* A sandbox's life: planning, starting the agent, and ending it. */
#include "session/sandbox.h"

#include "base/fd.h"
#include "session/interactive.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

static void release(struct sandbox *sandbox)
{
	builds_clear(&sandbox->builds);
	channel_free(&sandbox->channel);
	arena_free(&sandbox->arena);
	sbx_config_free(sandbox->config);
	free(sandbox->broken);
	free(sandbox);
}

static int start(struct sandbox *sandbox, const struct progress *progress, sbx_error *err)
{
	const struct link *link = &sandbox->deployment.link;

	TRY(sandbox->config->backend->placement->start(&sandbox->deployment, progress, err));
	sandbox->channel = (struct channel){
		.in_fd = link->fd,
		.out_fd = link->fd,
		.out_is_socket = true,
		.max_body_bytes = FRAME_MAX_FROM_AGENT,
	};
	TRY(sandbox_call(NULL, sandbox, &(sbx_request){.action = ACTION_START, .input_fd = -1},
	                 progress, err));
	return interactive_start(sandbox, sandbox->config, progress, err);
}

int sandbox_open(struct sandbox **out, const sbx_config *config, const struct progress *progress,
                 sbx_error *err)
{
	static const struct progress unwatched = {.cancel_fd = -1};
	struct sandbox *sandbox = calloc(1, sizeof(*sandbox));

	if (!sandbox)
		return fail_memory(err);
	int code = sbx_config_copy(&sandbox->config, config, err);
	sandbox->deployment = (struct deployment){
		.arena = &sandbox->arena,
		.config = sandbox->config,
		.plan = &sandbox->plan,
		.link = {.fd = -1, .child = CHILD_NONE},
	};
	if (code == 0)
		code = sandbox_plan(sandbox, err);
	if (code == 0)
		code = start(sandbox, progress ? progress : &unwatched, err);
	if (code == 0) {
		*out = sandbox;
		return 0;
	}
	if (sandbox->config)
		config->backend->placement->stop(&sandbox->deployment, false, NULL);
	release(sandbox);
	return code;
}

int sandbox_call(sbx_result **out, struct sandbox *sandbox, const sbx_request *request,
                 const struct progress *progress, sbx_error *err)
{
	return sandbox_call_as(out, sandbox, sandbox->config, request, progress, err);
}

int sandbox_call_as(sbx_result **out, struct sandbox *sandbox, const sbx_config *config,
                    const sbx_request *request, const struct progress *progress, sbx_error *err)
{
	sbx_session holder = {
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.owner = getpid(),
		.config = (sbx_config *)config,
		.sandbox = sandbox,
	};
	sbx_call *call;

	TRY(sbx_call_start(&call, &holder, request, err));
	struct pollfd watched[] = {
		{.fd = sbx_call_fd(call), .events = POLLIN},
		{.fd = progress ? progress->cancel_fd : -1, .events = POLLIN},
	};
	while (!sbx_call_step(call)) {
		if (poll(watched, ARRAY_SIZE(watched), -1) > 0 && watched[1].revents) {
			sbx_call_free(call);
			return fail(err, SBX_ECANCELLED, "opening the sandbox was cancelled");
		}
	}
	int code = sbx_call_finish(out, call, err);
	sbx_call_free(call);
	return code;
}

int sandbox_close(struct sandbox *sandbox, sbx_error *err)
{
	int code = sandbox->config->backend->placement->stop(&sandbox->deployment, true, err);

	release(sandbox);
	return code;
}

void sandbox_forget(struct sandbox *sandbox)
{
	close_fd(&sandbox->deployment.link.fd);
	close_fd(&sandbox->deployment.link.child.pidfd);
	release(sandbox);
}

int sandbox_break(struct sandbox *sandbox, sbx_error *err)
{
	const struct placement *placement = sandbox->config->backend->placement;

	shutdown(sandbox->deployment.link.fd, SHUT_RDWR);
	if (placement->explain)
		placement->explain(&sandbox->deployment, err);
	if (!sandbox->broken && (sandbox->broken = malloc(sizeof(*err))))
		*sandbox->broken = *err;
	return err->code;
}
