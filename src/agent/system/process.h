/* Readying a forked process. These make system calls and nothing else; the template has them too.
 */
#pragma once

#include <stdint.h>

enum {
	MAX_AGENT_FDS = 4096 /* room for as many jobs as a session can have */
};

/* Gives every signal its default action. */
void signals_reset(void);
void close_from(int first_fd);
/* Puts /dev/null where the agent has its stream. */
int leave_stream(void);
/* The limit decides the address layout, so it has to be in place at exec. 0 leaves it as it is. */
int limit_stack(uint64_t bytes);
