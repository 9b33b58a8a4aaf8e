/* Seeing one command through. */
#pragma once

#include "agent/cell/cell.h"

/* Starts the command in an armed cell, and returns once nothing of it is alive. */
int supervise(struct outcome *outcome, struct agent *agent, struct cell *cell,
              const struct command *command, sbx_error *err);
