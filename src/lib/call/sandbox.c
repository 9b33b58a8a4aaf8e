/* A sandbox's end, and the jobs that nobody waits for any more. */
#include "lib/call/sandbox.h"

#include "lib/call/installer.h"
#include "lib/snapshot/snapshot.h"
#include "os/fd.h"
#include "os/stream.h"

#include <stdlib.h>

static void release(struct sandbox *sandbox)
{
	builds_clear(&sandbox->builds);
	warm_compiler_clear(&sandbox->warm_compiler);
	runtimes_clear(&sandbox->other_runtimes);
	sbx_snapshot_free(sandbox->base);
	json_decref(sandbox->applied);
	store_release(sandbox->store);
	channel_free(&sandbox->channel);
	buffer_free(&sandbox->abandoned.rows);
	buffer_free(&sandbox->judge_identity);
	buffer_free(&sandbox->judge_bytecode);
	arena_free(&sandbox->arena);
	sbx_config_free(sandbox->network.config);
	sbx_config_free(sandbox->config);
	free(sandbox->broken);
	free(sandbox);
}

static int stop(struct sandbox *sandbox, bool opened, sbx_error *err)
{
	installer_free(&sandbox->network.installer, true);
	proxy_stop(sandbox->network.proxy);
	int code = placement_of(sandbox->config)->stop(&sandbox->deployment, opened, err);
	release(sandbox);
	return code;
}

int sandbox_close(struct sandbox *sandbox, bool opened, sbx_error *err)
{
	for (struct sandbox *judge; (judge = sandbox->next_judge);) {
		sandbox->next_judge = judge->next_judge;
		stop(judge, true, NULL);
	}
	return stop(sandbox, opened, err);
}

void sandbox_forget(struct sandbox *sandbox)
{
	for (struct sandbox *next; sandbox; sandbox = next) {
		next = sandbox->next_judge;
		installer_free(&sandbox->network.installer, false);
		proxy_forget(sandbox->network.proxy);
		close_fd(&sandbox->deployment.link.fd);
		close_fd(&sandbox->deployment.link.child.ended_fd);
		release(sandbox);
	}
}

int sandbox_break(struct sandbox *sandbox, sbx_error *err)
{
	const struct placement *placement = placement_of(sandbox->config);

	stream_shut(sandbox->deployment.link.fd);
	if (placement->explain)
		placement->explain(&sandbox->deployment, err);
	if (!sandbox->broken && (sandbox->broken = malloc(sizeof(*err))))
		*sandbox->broken = *err;
	return err->code;
}

void sandbox_abandon(struct sandbox *sandbox, uint32_t id)
{
	/* The next write then fails, so no later job can overtake the one that was forgotten. */
	sandbox->channel.out.failed |= !ids_add(&sandbox->abandoned, id, id);
}
