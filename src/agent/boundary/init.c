/*
 * The init: forks the payload, reaps orphans, empties the jail, and reports how the command ended.
 */
#include "agent/boundary/init.h"

#include "agent/boundary/capabilities.h"
#include "agent/boundary/cpu_budget.h"
#include "agent/boundary/landlock.h"
#include "agent/boundary/lockdown.h"
#include "agent/boundary/payload.h"
#include "agent/system/cpu_usage.h"
#include "agent/system/family.h"
#include "agent/system/packet.h"
#include "agent/system/proc_stat.h"
#include "agent/system/process.h"
#include "agent/system/reaper.h"
#include "agent/system/waits.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/linux/pidfd.h"
#include "protocol/messages.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

enum {
	CPU_CHECK_NS = 2000000,
	REAP_CHECK_MS = 5,
	SIGNAL_GRACE_MS = 10000,
	MAX_TASKS = 2 * MAX_PROCESSES
};

/* One command, and the socket on which the agent asks about it. */
struct task {
	int control_fd;
	pid_t payload; /* its first process, or 0 */
	uint64_t cpu_limit_ns;
	uint64_t held_signals; /* a bit for each that came during a pause */
	uint64_t grace_end_ns; /* for the process group, after the last signal */
	bool stopping;
	struct cpu_tally tally;
	struct notice report;
};

struct init {
	bool confined, paused;
	int signal_fd;
	struct cpu_budget budget;
	struct waits waits;
	struct buffer stopped; /* by a pause */
	struct task *tasks;    /* the jail's own, and then its guests */
	size_t task_count;
};

void init_report_failure(int control_fd, const sbx_error *err)
{
	struct hello hello = {.code = err->code, .os_errno = err->os_errno};

	memccpy(hello.failure, ERROR_MARKED(err), '\0', sizeof(hello.failure) - 1);
	packet_send(control_fd, &hello, sizeof(hello), NULL, 0);
}

static void tell(const struct task *task, struct notice notice)
{
	send(task->control_fd, &notice, sizeof(notice), MSG_NOSIGNAL);
}

static void arm(struct task *task, const struct lockdown *lockdown, const int *fds)
{
	task->payload = fork();
	if (task->payload == 0)
		payload_main(lockdown, fds);
	if (task->payload > 0)
		return;
	(void)!write(fds[JAIL_FD_GATE], &(struct gate_record){GATE_SESSION, errno},
	             sizeof(struct gate_record));
	*task = (struct task){task->control_fd, .stopping = true};
}

/* Signals wait for the end of a pause, which SIGCONT would otherwise cut short. */
static void pass_signals(const struct init *init, struct task *task, uint64_t signals)
{
	task->held_signals |= signals;
	for (int number = 1; !init->paused && task->held_signals;
	     number++, task->held_signals >>= 1)
		if (task->held_signals & 1 && task->payload && kill(-task->payload, number) == 0)
			task->grace_end_ns = clock_after_ms(SIGNAL_GRACE_MS);
}

static void set_paused(struct init *init, bool paused)
{
	(paused ? family_pause : family_resume)(&init->stopped);
	init->paused = paused;
	tell(init->tasks, (struct notice){.type = paused ? NOTICE_PAUSED : NOTICE_RESUMED});
	for (size_t i = 0; i < init->task_count; i++)
		pass_signals(init, &init->tasks[i], 0);
}

/* The signal makes the shell give up the rest of its command. */
static void interrupt(const struct task *task)
{
	pid_t group = task->payload ? proc_stat_of(task->payload).foreground : 0;

	if (group > 0 && kill(task->payload, SIGINT) == 0)
		family_kill(group, task->payload);
	tell(task, (struct notice){.type = NOTICE_INTERRUPTED});
}

static void obey(struct init *init, struct task *task)
{
	static struct order order;
	int fds[JAIL_FD_COUNT];

	if (packet_receive(task->control_fd, &order, sizeof(order), fds, JAIL_FD_COUNT) <= 0 ||
	    order.type == ORDER_STOP) {
		task->stopping = true;
	} else if (order.type == ORDER_ARM) {
		arm(task, &order.lockdown, fds);
	} else if (order.type == ORDER_SHARE) {
		task->payload = 0;
		task->stopping = lockdown_share(&order.lockdown, fds[JAIL_FD_LANDLOCK]) < 0;
	} else if (order.type == ORDER_ADMIT && init->task_count < MAX_TASKS) {
		init->tasks[init->task_count++] = (struct task){take_fd(&fds[0])};
	} else if (order.type == ORDER_TALLY_CPU) {
		task->cpu_limit_ns = order.number;
		cpu_tally_begin(&task->tally, task->payload);
	} else if (order.type == ORDER_WATCH_CPU) {
		task->cpu_limit_ns = order.number;
	} else if (order.type == ORDER_RENEW_CPU) {
		cpu_budget_renew(&init->budget, order.number);
	} else if (order.type == ORDER_BEGIN_WAITS) {
		waits_begin(&init->waits);
	} else if (order.type == ORDER_TELL_WAITS) {
		uint64_t ns = waits_measure(&init->waits);

		tell(task, (struct notice){NOTICE_WAITS, .ns = ns, .asleep = init->waits.asleep});
	} else if (order.type == ORDER_SIGNAL) {
		pass_signals(init, task, UINT64_C(1) << (order.number - 1));
	} else if (order.type == ORDER_INTERRUPT) {
		interrupt(task);
	} else if (order.type == ORDER_PAUSE || order.type == ORDER_RESUME) {
		set_paused(init, order.type == ORDER_PAUSE);
	}
	packet_close_fds(fds, JAIL_FD_COUNT);
}

static void note_usage(struct task *task, const struct rusage *usage)
{
	struct timeval used;

	timeradd(&usage->ru_utime, &usage->ru_stime, &used);
	task->report.ns = clock_ns_of((struct timespec){used.tv_sec, used.tv_usec * 1000});
	task->report.peak_bytes = (uint64_t)usage->ru_maxrss * 1024;
}

static void reap(struct init *init)
{
	struct signalfd_siginfo signals[4];
	struct rusage usage;
	int status;

	(void)!read(init->signal_fd, signals, sizeof(signals));
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
		for (struct task *task = init->tasks; task < init->tasks + init->task_count;
		     task++) {
			if (pid == task->payload && !task->report.has_status) {
				task->report =
					(struct notice){.has_status = true, .wait_status = status};
				note_usage(task, &usage);
			}
		}
	}
}

/* RLIMIT_CPU counts whole seconds, and each process apart. Returns when to come again. */
static uint64_t watch_cpu(struct task *task)
{
	if (!task->cpu_limit_ns)
		return 0;
	bool tallies = task->tally.due_ns != 0;
	uint64_t used_ns = tallies ? cpu_tally_update(&task->tally) : cpu_usage_of(task->payload);

	if (used_ns >= task->cpu_limit_ns) {
		tell(task, (struct notice){.type = NOTICE_OVER_CPU});
		task->stopping = true;
		return clock_now_ns();
	}
	return tallies ? task->tally.due_ns
	               : cpu_usage_earliest(task->cpu_limit_ns - used_ns) + CPU_CHECK_NS;
}

/* A signal kills a shell at once, while the program that it ran may still be shutting down. */
static bool is_over(const struct task *task)
{
	return task->stopping ||
	       (task->report.has_status &&
	        !(WIFSIGNALED(task->report.wait_status) && clock_now_ns() < task->grace_end_ns &&
	          kill(-task->payload, 0) == 0));
}

static void conclude(struct task *task)
{
	task->report.type = NOTICE_EMPTY;
	if (task->tally.total_ns > task->report.ns)
		task->report.ns = task->tally.total_ns;
	tell(task, task->report);
}

/* What a guest leaves behind lives on, unless the guest was stopped. */
static void dismiss_guest(struct init *init, struct task *task)
{
	if (task->stopping && task->payload) {
		/* Not killed first, since its children in other sessions are known only by it. */
		if (!task->report.has_status)
			kill(task->payload, SIGSTOP);
		family_kill(task->payload, 0);
		if (!task->report.has_status)
			kill(task->payload, SIGKILL);
		reap(init);
	}
	conclude(task);
	close(task->control_fd);
	*task = init->tasks[--init->task_count];
}

static void supervise(struct init *init)
{
	static struct pollfd watched[MAX_TASKS + 1];

	while (!is_over(init->tasks)) {
		uint64_t until_ns = init->budget.limit_ns ? cpu_budget_enforce(&init->budget) : 0;
		size_t count = init->task_count;

		for (size_t i = 0; i < count; i++) {
			struct task *task = &init->tasks[i];

			until_ns = clock_sooner(until_ns, task->report.has_status
			                                          ? clock_after_ms(REAP_CHECK_MS)
			                                          : watch_cpu(task));
			watched[i] = (struct pollfd){.fd = task->control_fd, .events = POLLIN};
		}
		watched[count] = (struct pollfd){.fd = init->signal_fd, .events = POLLIN};
		if (poll(watched, count + 1, clock_ms_until(until_ns)) < 0 && errno != EINTR)
			return;
		if (watched[count].revents)
			reap(init);
		for (size_t i = 0; i < count; i++)
			if (watched[i].revents)
				obey(init, &init->tasks[i]);
		for (size_t i = init->task_count; i-- > 1;)
			if (is_over(&init->tasks[i]))
				dismiss_guest(init, &init->tasks[i]);
	}
}

/* kill(-1) finds zombies too, so this ends only when all are reaped. */
static void empty_jail(struct init *init)
{
	while (init->confined ? kill(-1, SIGKILL) == 0 : reaper_kill_children()) {
		poll(&(struct pollfd){.fd = init->signal_fd, .events = POLLIN}, 1, REAP_CHECK_MS);
		reap(init);
	}
}

static int prepare(struct init *init, sbx_error *err)
{
	sigset_t children;

	/* kill(-1) from any other process would reach all that its user owns. */
	if (init->confined && getpid() != 1)
		return fail(err, SBX_ESANDBOX,
		            "the launcher did not give the command its own PID namespace");
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	init->signal_fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
	if (init->signal_fd < 0 || sigprocmask(SIG_SETMASK, &children, NULL) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
	    (init->confined ? capabilities_keep(0, 0) : prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) <
	            0)
		return fail_errno(err, SBX_ESANDBOX, "prepare the command's init");
	return 0;
}

static int greet(const char *const *writable, bool own_network, int *fds, sbx_error *err)
{
	struct hello hello = {0};

	if (writable) {
		TRY(landlock_build(&fds[JAIL_FD_LANDLOCK], &hello.landlock_abi, writable,
		                   own_network, err));
		fds[JAIL_FD_INIT] = pidfd_of(getpid());
		if (fds[JAIL_FD_INIT] < 0)
			return fail_errno(err, SBX_ESANDBOX, "open a pidfd");
	}
	if (packet_send(CONTROL_FD, &hello, offsetof(struct hello, failure), fds, JAIL_FD_COUNT) <
	    0)
		return fail_errno(err, SBX_ESANDBOX, "pass descriptors to the agent");
	packet_close_fds(fds, JAIL_FD_COUNT);
	return 0;
}

_Noreturn void init_serve(const char *const *writable, bool own_network, int fds[JAIL_FD_COUNT])
{
	static struct task tasks[MAX_TASKS];
	struct init init = {.confined = writable != NULL, .tasks = tasks, .task_count = 1};
	struct rusage usage = {0};
	sbx_error error;

	/* The template's, unless we fork one ourselves. */
	*tasks = (struct task){CONTROL_FD, .payload = writable ? WARM_PAYLOAD_PID : 0};
	if (prepare(&init, &error) < 0 || greet(writable, own_network, fds, &error) < 0) {
		init_report_failure(CONTROL_FD, &error);
		_exit(1);
	}
	supervise(&init);
	empty_jail(&init);
	getrusage(RUSAGE_CHILDREN, &usage);
	note_usage(tasks, &usage);
	conclude(tasks);
	_exit(0);
}

_Noreturn void init_main(char **arguments)
{
	int fds[JAIL_FD_COUNT];

	memset(fds, -1, sizeof(fds));
	close_from(CONTROL_FD + 1);
	/* A launcher may have left some ignored, and the payload would inherit that. */
	signals_reset();
	init_serve(arguments[0] ? (const char *const *)arguments + 1 : NULL,
	           arguments[0] && strcmp(arguments[0], INIT_OWN_NETWORK) == 0, fds);
}
