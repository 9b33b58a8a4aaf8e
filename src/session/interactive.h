/* Interactive sessions, from the library's side. The agent's is src/agent/cell/resident.c. */
#pragma once

#include "session/call.h"

/* Adds the kernel's files and max_memory to a plan. Any lease of a Python pool may want them. */
void interactive_plan(struct runtime *runtime);
/*
 * Starts the kernel if `config`, the session's, asks for one, so that no cell's time goes to that.
 */
int interactive_start(struct sandbox *sandbox, const sbx_config *config,
                      const struct progress *progress, sbx_error *err);
/* The step that runs the request's source as a cell, and then collects its artifacts. */
int interactive_run(sbx_call *call);
