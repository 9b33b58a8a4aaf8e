/* A context is one of the session's interpreters. */
#pragma once

#include "frontend/server/e2b/request.h"

/* A call that runs code. */
struct e2b_cell {
	sbx_call *call;
	uint64_t number; /* in its context; 0 if it has none, as a program of another language */
	LIST_ENTRY(e2b_cell) link;
};

/* Whether a request's language, which may be NULL, is that of the contexts. */
bool e2b_is_python(const char *language);
/* Starts a run in the context with this id, or with NULL in the first. */
int e2b_cell_start(struct e2b_cell *cell, struct e2b_sandbox *sandbox, const char *context_id,
                   sbx_request *run, sbx_error *err);
/* Interrupts it if it still runs. Also for a zeroed cell. */
void e2b_cell_end(struct e2b_cell *cell, struct e2b_sandbox *sandbox);
