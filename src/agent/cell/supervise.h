/* Seeing one command through. */
#pragma once

#include "agent/cell/relay.h"

/*
 * Starts the command in an armed cell, and returns once all of it has been killed. If some of it is
 * still dying, the cell moves to agent->dying.
 */
int supervise(struct outcome *outcome, struct agent *agent, struct cell **slot,
              const struct command *command, sbx_error *err);
/* Ends a cell that was started earlier. The status is that of its first process. */
int supervise_stop(int *wait_status, struct relay *relay, sbx_error *err);
/* The same without reading its output, and frees it. *cell may be NULL. */
int supervise_discard(struct agent *agent, struct cell **cell, sbx_error *err);
