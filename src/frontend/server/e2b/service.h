/* What all requests to E2B's API share. */
#pragma once

#include "frontend/server/e2b/launcher.h"
#include "frontend/server/e2b/store.h"

struct e2b {
	const char *key; /* the server's token */
	struct e2b_launcher launcher;
	struct e2b_registry registry;
	struct e2b_store store;
};

struct e2b_limits {
	uint64_t max_sandboxes, max_snapshots;
	uint64_t max_life_ns; /* 0 is none */
};

/* Proves that a sandbox can be had. `launcher` has all but its snapshots. */
int e2b_open(struct e2b *e2b, const char *key, struct e2b_launcher launcher,
             struct e2b_limits limits, sbx_error *err);
/* No request may be left. Also after a failed open. */
void e2b_close(struct e2b *e2b);
