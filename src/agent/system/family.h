/* Acting on many of a subreaper's descendants at once. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

/* Returns once none of them runs. `stopped` gets those that were not stopped already. */
void family_pause(struct buffer *stopped);
/* Lets those go on, and empties the list. */
void family_resume(struct buffer *stopped);
/*
 * Kills the session `id`; or if a process is to be `spared`, the rest of the process group `id`.
 * Their descendants go with them. It waits a moment until they are dead.
 */
void family_kill(pid_t id, pid_t spared);
