/* Signals and descriptors. */
#include "agent/system/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* posix_spawn() leaves glibc's own two signals ignored, and sigaction() will not touch those. */
void signals_reset(void)
{
	const uint64_t default_action[4] = {0};

	for (int number = 1; number < NSIG; number++)
		syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

/* An engine's filter may not know close_range. */
void close_from(int first_fd)
{
	if (syscall(SYS_close_range, first_fd, ~0U, 0) < 0)
		for (int fd = first_fd; fd < MAX_AGENT_FDS; fd++)
			close(fd);
}

int leave_stream(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		return -1;
	return close(null);
}

int limit_stack(uint64_t bytes)
{
	struct rlimit limit;

	if (!bytes || getrlimit(RLIMIT_STACK, &limit) < 0)
		return 0;
	limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
	return setrlimit(RLIMIT_STACK, &limit);
}
