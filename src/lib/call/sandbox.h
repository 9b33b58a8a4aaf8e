/* One agent and all that the library knows of it. A session or a pool owns it, never both. */
#pragma once

#include "lib/call/build.h"
#include "lib/call/ids.h"
#include "lib/call/runtimes.h"
#include "lib/call/warm_compiler.h"
#include "lib/placement/proxy.h"

/* All is zero in a sandbox that has never had a network by permission. */
struct network {
	sbx_config *config; /* the sandbox's, with the options that were set since; or NULL */
	uint64_t changes;
	struct proxy *proxy;
	uint64_t door, token; /* the proxy's, if the sandbox is a container */
	struct installer *installer;
};

struct sandbox {
	struct arena arena;
	sbx_config *config;
	struct plan plan; /* its `runtime` is the agent's answer */
	struct deployment deployment;
	struct channel channel;
	uint32_t last_id;
	struct ids abandoned;   /* jobs that a call gave up, and the agent has yet to end */
	sbx_process *processes; /* that run, the oldest first */
	struct readiness readiness;
	struct network network;
	struct builds builds;
	struct warm_compiler warm_compiler;
	/* The sandboxes of its judges, which end with it; and what lib/grade knows of one. */
	struct sandbox *next_judge;
	struct buffer judge_identity, judge_bytecode;
	struct other_runtime *other_runtimes;
	sbx_snapshot *base;     /* the layers that its files started from, or NULL */
	struct json_t *applied; /* as in layer/project.h; or NULL */
	struct store *store;    /* where its snapshots go; NULL until the first */
	bool disk_full;         /* as the last command left it */
	sbx_error *broken;      /* why the stream cannot be used any more, or NULL */
};

/* The config whose network is in force. */
static inline const sbx_config *sandbox_network(const struct sandbox *sandbox)
{
	return sandbox->network.config ? sandbox->network.config : sandbox->config;
}

#define fail_corrupt(err, what) fail(err, SBX_ESANDBOX, "the sandbox's stream is corrupt: " what)

/* Ends the agent and frees the sandbox, even if it fails. `opened` is as for a placement's stop().
 */
int sandbox_close(struct sandbox *sandbox, bool opened, sbx_error *err);
/* In a forked copy of the caller: frees the sandbox and leaves the agent to the parent. */
void sandbox_forget(struct sandbox *sandbox);
/* Gives up on the stream, completes `err` with what the placement knows, and returns its code. */
int sandbox_break(struct sandbox *sandbox, sbx_error *err);
void sandbox_abandon(struct sandbox *sandbox, uint32_t id);
