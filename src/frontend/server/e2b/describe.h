/* Sandboxes and snapshots as the API shows them. NULL without memory. */
#pragma once

#include "frontend/server/e2b/store.h"

/* With the tokens that open it, or without. */
json_t *e2b_json_of_sandbox(const struct e2b_sandbox *sandbox, bool with_tokens);
json_t *e2b_json_of_snapshot(const struct e2b_snapshot *snapshot);
