/* One agent and all that the library knows of it. A session or a pool owns it, never both. */
#pragma once

#include "language/language.h"
#include "placement/placement.h"
#include "session/build.h"

struct sandbox {
	struct arena arena;
	sbx_config *config;
	struct plan plan;
	struct runtime runtime;
	struct deployment deployment;
	struct channel channel;
	uint32_t last_id;
	struct readiness readiness;
	struct builds builds;
	bool disk_full;    /* as the last command left it */
	sbx_error *broken; /* why the stream cannot be used any more, or NULL */
};

/* These block. `progress` may be NULL. */
int sandbox_open(struct sandbox **out, const sbx_config *config, const struct progress *progress,
                 sbx_error *err);
/* Carries out a request on a sandbox that no session holds. `out` may be NULL. */
int sandbox_call(sbx_result **out, struct sandbox *sandbox, const sbx_request *request,
                 const struct progress *progress, sbx_error *err);
/* The same, with the options of a lease. */
int sandbox_call_as(sbx_result **out, struct sandbox *sandbox, const sbx_config *config,
                    const sbx_request *request, const struct progress *progress, sbx_error *err);
/* Ends the agent and frees the sandbox, even if it fails. */
int sandbox_close(struct sandbox *sandbox, sbx_error *err);
/* In a forked copy of the caller: frees the sandbox and leaves the agent to the parent. */
void sandbox_forget(struct sandbox *sandbox);
/* Gives up on the stream, completes `err` with what the placement knows, and returns its code. */
int sandbox_break(struct sandbox *sandbox, sbx_error *err);

/* plan.c: fills in the plan and the runtime from the config. */
int sandbox_plan(struct sandbox *sandbox, sbx_error *err);
