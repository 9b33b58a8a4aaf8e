/* A cell's first process. Its socket to the agent is CONTROL_FD. */
#pragma once

#include "agent/cell/protocol.h"
#include "base/arena.h"

/*
 * Says hello with the descriptors in `fds`, and serves one command. `writable` has the directories
 * that Landlock leaves writable; it is NULL in a container, where the init is not PID 1.
 */
_Noreturn void init_serve(const char *const *writable, int fds[CELL_FD_COUNT]);
/* Tells the agent why the cell could not be built. */
_Noreturn void init_fail(const sbx_error *err);
/* `llm-sandbox-agent init confined WRITABLE...` or `init plain`, as other launchers start it. */
_Noreturn void init_main(char **arguments);
