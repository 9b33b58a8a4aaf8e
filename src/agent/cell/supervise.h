/* Seeing one command through. */
#pragma once

#include "agent/cell/relay.h"

/* Starts the command in an armed cell, and returns once nothing of it is alive. */
int supervise(struct outcome *outcome, struct agent *agent, struct cell *cell,
              const struct command *command, sbx_error *err);
/* Ends a cell that was started earlier. The status is that of its first process. */
int supervise_stop(int *wait_status, struct relay *relay, sbx_error *err);
