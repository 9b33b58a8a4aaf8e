/* Opens the session behind a sandbox: the operator's flags, tightened by a client's settings. */
#pragma once

#include "frontend/common/flags.h"
#include "frontend/server/e2b/settings.h"
#include "os/wait.h"

struct e2b_launcher {
	const struct arguments *args;
	bool is_for_python; /* --lang, and so such flags as --libraries */
	const char *workdir;
	uint64_t max_body_bytes;
	sbx_snapshot *blank; /* a new sandbox's files, with the operator's libraries */
	sbx_snapshot *warm;  /* those and an interpreter that has started; or NULL */
	sbx_pool *pool;      /* of warm ones, for clients that ask for nothing special; or NULL */
};

/* Takes the snapshots that its other fields describe, and so proves that a sandbox can be had. */
int e2b_launcher_open(struct e2b_launcher *launcher, sbx_error *err);
void e2b_launcher_close(struct e2b_launcher *launcher);
/* Starts from `snapshot`, or with NULL from nothing. It gives up when `stop` is ready. */
int e2b_launch(sbx_session **out, const struct e2b_launcher *launcher,
               const struct e2b_settings *settings, sbx_snapshot *snapshot, struct awaited stop,
               sbx_error *err);
int e2b_take_snapshot(sbx_snapshot **out, sbx_session *session, bool variables, struct awaited stop,
                      sbx_error *err);
