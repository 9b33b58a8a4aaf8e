/* The template's loop. It holds capabilities, so from here on it runs no Python and reads only the
 * agent. */
#include "guest/template/template.h"

#include "agent/boundary/lockdown.h"
#include "agent/system/packet.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
	STATUS_IMPORT_FAILED = 3 /* src/lib/steps/warm.c has this too */
};

static struct preloaded_memory exempt;

static int greet(enum template_state state, const char *names, size_t size)
{
	static char greeting[TEMPLATE_GREETING_BYTES];

	if (size >= sizeof(greeting))
		_exit(1);
	greeting[0] = (char)state;
	memcpy(greeting + 1, names, size);
	return packet_send(CONTROL_FD, greeting, size + 1, NULL, 0);
}

_Noreturn void server_refuse(bool import_failed)
{
	greet(import_failed ? TEMPLATE_IMPORT_FAILED : TEMPLATE_UNFIT, "", 0);
	_exit(import_failed ? STATUS_IMPORT_FAILED : 1);
}

void server_exempt_memory(struct preloaded_memory preloaded)
{
	exempt = preloaded;
}

struct preloaded_memory server_preloaded_memory(void)
{
	return exempt;
}

static void raise_limit(struct lockdown *lockdown, int resource, uint64_t bytes)
{
	for (uint32_t i = 0; i < lockdown->limit_count; i++) {
		if (lockdown->limits[i].resource == resource &&
		    lockdown->limits[i].hard < UINT64_MAX - bytes) {
			lockdown->limits[i].soft += bytes;
			lockdown->limits[i].hard += bytes;
		}
	}
}

/*
 * Our own child would have its parent outside the jail. So a short-lived one, which borrows our
 * memory and costs next to nothing, makes the real one and leaves it to the jail's init. Returns 0
 * in that grandchild, which has a copy of this stack, and here 1 or -1.
 */
static int fork_for_init(void)
{
	int status;

	// NOLINTBEGIN(clang-analyzer-unix.Vfork)
	pid_t between = vfork();
	if (between == 0) {
		pid_t child = fork();

		if (child == 0)
			return 0;
		_exit(child < 0);
	}
	// NOLINTEND(clang-analyzer-unix.Vfork)
	if (between < 0)
		return -1;
	/* Killed in the middle of fork(), it may have left our locks held. */
	if (waitpid(between, &status, 0) < 0 || !WIFEXITED(status))
		_exit(1);
	return WEXITSTATUS(status) == 0 ? 1 : -1;
}

/* True in the child. */
static bool fork_into_jail(void)
{
	static struct order order;
	int fds[JAIL_FD_COUNT];

	if (packet_receive(CONTROL_FD, &order, sizeof(order), fds, JAIL_FD_COUNT) <= 0)
		_exit(0);
	bool whole =
		fds[JAIL_FD_MOUNT_NS] >= 0 && fds[JAIL_FD_IPC_NS] >= 0 && order.lockdown.confined;
	int side = whole && setns(fds[JAIL_FD_PID_NS], CLONE_NEWPID) == 0 ? fork_for_init() : -1;
	if (side == 0) {
		raise_limit(&order.lockdown, RLIMIT_AS, exempt.address_space_bytes);
		raise_limit(&order.lockdown, RLIMIT_DATA, exempt.data_bytes);
		lockdown_apply(&order.lockdown, fds);
		return true;
	}
	packet_close_fds(fds, JAIL_FD_COUNT);
	const bool forked = side > 0;
	if (packet_send(CONTROL_FD, &forked, sizeof(forked), NULL, 0) < 0)
		_exit(1);
	return false;
}

void server_run(const char *names, size_t size)
{
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		_exit(1);
	/* What is still buffered would come out of every child. */
	fflush(NULL);
	if (greet(TEMPLATE_READY, names, size) < 0)
		_exit(1);
	while (!fork_into_jail())
		continue;
}
