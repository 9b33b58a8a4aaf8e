/* The template's loop. It holds capabilities, so from here on it runs no Python and reads only the
 * agent. */
#include "guest/template/template.h"

#include "agent/cell/lockdown.h"
#include "agent/cell/packet.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* A child lives only while its cell is in stock or running, and there are few of those. */
enum {
	REMEMBERED_CHILDREN = 64
};

struct children {
	struct {
		pid_t pid;
		uint64_t number;
	} last[REMEMBERED_CHILDREN];
	size_t count;
};

static void greet(enum template_state state, const char *names, size_t size)
{
	static char greeting[TEMPLATE_GREETING_BYTES];

	if (size >= sizeof(greeting))
		_exit(1);
	greeting[0] = (char)state;
	memcpy(greeting + 1, names, size);
	if (packet_send(CONTROL_FD, greeting, size + 1, NULL, 0) < 0)
		_exit(1);
}

_Noreturn void server_refuse(bool import_failed)
{
	greet(import_failed ? TEMPLATE_IMPORT_FAILED : TEMPLATE_UNFIT, "", 0);
	_exit(1);
}

static void send_report(const struct report *report)
{
	if (packet_send(CONTROL_FD, report, sizeof(*report), NULL, 0) < 0)
		_exit(1);
}

/* A payload can give us more children, with CLONE_PARENT. Those are reaped and not reported. */
static void reap(struct children *children, int signal_fd)
{
	struct signalfd_siginfo info;
	struct rusage usage;
	int status;

	(void)!read(signal_fd, &info, sizeof(info));
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
		for (size_t i = 0; i < REMEMBERED_CHILDREN; i++) {
			if (children->last[i].pid != pid)
				continue;
			struct report report = {.number = children->last[i].number,
			                        .has_status = true,
			                        .wait_status = status};
			children->last[i].pid = 0;
			report_usage(&report, &usage);
			send_report(&report);
		}
	}
}

/* True in the child. One that cannot be made is reported as ended, and its gate says nothing. */
static bool fork_into_cell(struct children *children)
{
	static struct order order;
	int fds[CELL_FD_COUNT];

	if (packet_receive(CONTROL_FD, &order, sizeof(order), fds, CELL_FD_COUNT) <= 0)
		_exit(0);
	bool whole =
		fds[CELL_FD_MOUNT_NS] >= 0 && fds[CELL_FD_IPC_NS] >= 0 && order.lockdown.confined;
	pid_t pid = whole && setns(fds[CELL_FD_PID_NS], CLONE_NEWPID) == 0 ? fork() : -1;
	if (pid == 0) {
		lockdown_apply(&order.lockdown, fds);
		return true;
	}
	packet_close_fds(fds, CELL_FD_COUNT);
	if (pid < 0) {
		send_report(&(struct report){
			.number = order.number, .has_status = true, .wait_status = SIGKILL});
	} else {
		children->last[children->count % REMEMBERED_CHILDREN].pid = pid;
		children->last[children->count++ % REMEMBERED_CHILDREN].number = order.number;
	}
	return false;
}

void server_run(const char *names, size_t size)
{
	struct children children = {0};
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	struct pollfd watched[] = {
		{.fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), .events = POLLIN},
		{.fd = CONTROL_FD, .events = POLLIN},
	};
	if (watched[0].fd < 0 || sigprocmask(SIG_BLOCK, &signals, NULL) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		_exit(1);
	/* What is still buffered would come out of every child. */
	fflush(NULL);
	greet(TEMPLATE_READY, names, size);
	for (;;) {
		if (poll(watched, 2, -1) < 0 && errno != EINTR)
			_exit(1);
		if (watched[0].revents)
			reap(&children, watched[0].fd);
		if (watched[1].revents && fork_into_cell(&children))
			return;
	}
}
