/* The payload's side of a start that pauses. */
#include "agent/system/pausing.h"

#include "agent/system/packet.h"
#include "agent/system/process.h"

#include <fcntl.h>

/* All above the gate are closed, so they arrive with their numbers. */
int pausing_adopt(int gate_fd)
{
	int fds[PAUSE_FD_COUNT];
	uint64_t stack_bytes;

	if (packet_receive(gate_fd, &stack_bytes, sizeof(stack_bytes), fds, PAUSE_FD_COUNT) <= 0)
		return -1;
	for (int i = 0; i < PAUSE_FD_COUNT && fds[i] >= 0; i++)
		if (fds[i] != PAUSE_FD_PAUSED + i || fcntl(fds[i], F_SETFD, 0) < 0)
			return -1;
	return limit_stack(stack_bytes);
}
