/* Seeing one command through, and judging how it ended. */
#include "agent/run/execution.h"

#include "agent/run/shared.h"
#include "agent/system/cgroup_upkeep.h"
#include "os/clock.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
	EXIT_NOT_RUNNABLE = 126,
	EXIT_NOT_FOUND = 127,
	DYING_MS = 2000 /* from the kernel's kill to our word of it, at most */
};

static uint64_t oom_kills(const struct cgroup *cgroup)
{
	return cgroup->join_count ? cgroup_oom_kills(cgroup->events_fd) : 0;
}

int execution_begin(struct execution *execution, struct job *job, struct bytes request,
                    sbx_error *err)
{
	struct runner *runner = job->context;
	struct command *command = &execution->command;

	execution->runner = runner;
	TRY(message_read(command, codec_command, request, &job->arena, err));
	if (command->argv.count == 0)
		return fail(err, SBX_EEMPTY, "the command is empty");
	if (!*command->cwd)
		command->cwd = runner->parts.plan->volumes[VOLUME_WORK];
	execution->kind.shape.writable = command->writable;
	execution->kind.is_guest = runner->parts.plan->keep_processes;
	storage_mend_workspace(runner->storage);
	return 0;
}

/* Keeps the spares' count of the calls that are in some state. */
static void count_call(const struct execution *execution, unsigned *calls, bool *in_state, bool is)
{
	if (execution->is_call)
		*calls = *calls - *in_state + is;
	*in_state = is;
}

static void set_waiting(struct execution *execution, bool waiting)
{
	count_call(execution, &execution->runner->spares.calls_waiting, &execution->waiting,
	           waiting);
}

static void set_running(struct execution *execution, bool running)
{
	count_call(execution, &execution->runner->spares.calls_running, &execution->running,
	           running);
}

void execution_end(struct execution *execution, struct job *job)
{
	set_waiting(execution, false);
	set_running(execution, false);
	output_abandon(job, &execution->jail);
	buffer_free(&execution->input.pending);
}

static int arm(struct execution *execution, sbx_error *err)
{
	execution->kind.warm &= execution->runner->parts.template->ready;
	TRY(jail_arm(execution->jail, execution->kind, err));
	return jail_await_armed(execution->jail)
	               ? 0
	               : fail(err, SBX_ESANDBOX, "the template could not fork");
}

int execution_await_jail(struct execution *execution, struct job *job, sbx_error *err)
{
	struct runner *runner = execution->runner;
	bool ordinary = execution->is_call && execution->kind.workload == WORKLOAD_COMMAND;

	if (!execution->jail && execution->kind.is_guest) {
		int admitted = shared_admit(&execution->jail, &runner->spares, job, err);

		if (admitted <= 0)
			return admitted;
	}
	if (!execution->jail)
		TRY(spares_take(&execution->jail, &runner->spares, execution->kind, ordinary, err));
	int built = jail_await_hello(execution->jail, job, err);
	set_waiting(execution, built == 0);
	if (built <= 0 || execution->jail->state != JAIL_BARE)
		return built;
	int code = arm(execution, err);
	if (code == 0 || !execution->kind.warm)
		return code == 0 ? 1 : code;
	execution->kind.warm = false;
	jail_free(&execution->jail);
	TRY(jail_new(&execution->jail, &runner->parts, execution->kind.shape, err));
	return jail_await_hello(execution->jail, job, err);
}

void execution_start_clock(struct execution *execution, const struct jail *jail)
{
	execution->alone = execution->runner->processes == 0 &&
	                   LIST_EMPTY(&execution->runner->shells) &&
	                   !execution->runner->parts.shared;
	execution->processes_started = execution->runner->processes_started;
	execution->oom_kills = oom_kills(jail_cgroup(jail));
	execution->denials = network_count_denials(&execution->runner->network);
	execution->started_ns = clock_now_ns();
	execution->deadline = deadline_begin(jail, &execution->command);
}

int execution_start(struct execution *execution, sbx_error *err)
{
	execution->jail->kind.mode = execution->kind.mode;
	execution_start_clock(execution, execution->jail);
	set_running(execution, true);
	return jail_start(execution->jail, &execution->command, err);
}

void execution_stop(struct execution *execution, sbx_termination cause)
{
	if (execution->jail->state != JAIL_RUNNING)
		return;
	execution->cause = cause;
	execution->ended_ns = clock_now_ns();
	jail_stop(execution->jail);
}

bool execution_await_end(struct execution *execution, struct job *job)
{
	struct jail *jail = execution->jail;

	if (job_take_event(job, jail->control_fd))
		jail_listen(jail);
	if (job->cancelled)
		execution_stop(execution, SBX_TERMINATION_CANCELLED);
	if (jail->state == JAIL_RUNNING && deadline_has_passed(&execution->deadline, jail, job))
		execution_stop(execution, SBX_TERMINATION_TIMEOUT);
	input_relay(&execution->input, job, &jail->stdin_fd);
	return jail_await_empty(jail, job);
}

void execution_measure(struct outcome *outcome, const struct execution *execution,
                       const struct cgroup *cgroup)
{
	outcome->wall_ns = (execution->ended_ns ? execution->ended_ns : clock_now_ns()) -
	                   execution->started_ns;
	outcome->oom_killed = oom_kills(cgroup) > execution->oom_kills;
	outcome->disk_full = storage_is_full(execution->runner->storage);
	network_tell_denials(outcome, &execution->runner->network, execution->denials);
}

/*
 * The cgroup is the session's, so beside a started process a kill may have been another's. Then
 * each kill accounts for one death by SIGKILL, and only for one that follows soon.
 */
static bool owns_oom_kill(const struct outcome *outcome, const struct execution *execution)
{
	struct runner *runner = execution->runner;

	if (!outcome->oom_killed || execution->kind.workload == WORKLOAD_TOOL)
		return outcome->oom_killed;
	uint64_t kills = oom_kills(&runner->parts.cgroup);
	bool alone = execution->alone && execution->processes_started == runner->processes_started;

	if (clock_now_ns() >= runner->oom.stale_ns)
		runner->oom.explained = runner->oom.noticed;
	if (kills > runner->oom.noticed)
		runner->oom.stale_ns = clock_after_ms(DYING_MS);
	runner->oom.noticed = kills;
	bool died = execution->cause == SBX_TERMINATION_EXITED &&
	            outcome->exit_code == 128 + SIGKILL && runner->oom.explained < kills;
	runner->oom.explained = alone ? kills : runner->oom.explained + died;
	return alone || died;
}

void execution_judge(struct outcome *outcome, const struct execution *execution, int wait_status,
                     bool over_cpu)
{
	outcome->signal_number = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) <= HIGHEST_SIGNAL
	                                 ? (uint32_t)WTERMSIG(wait_status)
	                                 : 0;
	outcome->exit_code = outcome->signal_number ? 128 + outcome->signal_number
	                                            : (uint32_t)WEXITSTATUS(wait_status);
	outcome->oom_killed = owns_oom_kill(outcome, execution);
	if (execution->cause != SBX_TERMINATION_EXITED)
		outcome->termination = execution->cause;
	else if (outcome->oom_killed && outcome->exit_code != 0)
		outcome->termination = SBX_TERMINATION_MEMORY_LIMIT;
	else if (over_cpu)
		outcome->termination = SBX_TERMINATION_CPU_LIMIT;
	else if (outcome->signal_number)
		outcome->termination = SBX_TERMINATION_SIGNAL;
}

void outcome_mark_killed(struct outcome *outcome, sbx_termination cause)
{
	outcome->termination = cause;
	outcome->signal_number = SIGKILL;
	outcome->exit_code = 128 + SIGKILL;
}

/* RLIMIT_CPU goes by scheduler ticks, so its SIGXCPU can come well early on a busy machine. */
static bool is_over_cpu(const struct jail *jail, int status)
{
	uint64_t limit_ns =
		jail->kind.workload == WORKLOAD_TOOL ? 0 : jail->parts->plan->limits.cpu_ns;
	int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	bool killed = signal_number == SIGKILL || signal_number == SIGXCPU;
	uint64_t slack_ns = limit_ns / (signal_number == SIGXCPU ? 2 : 20);

	return jail->over_cpu || (killed && limit_ns && jail->report.ns >= limit_ns - slack_ns);
}

int execution_conclude(struct outcome *outcome, struct buffer *said, struct execution *execution,
                       sbx_error *err)
{
	struct jail *jail = execution->jail;
	int status = jail->report.has_status ? jail->report.wait_status : SIGKILL;

	execution_measure(outcome, execution, jail_cgroup(jail));
	bool stopped =
		execution->cause != SBX_TERMINATION_EXITED || jail->over_cpu || outcome->oom_killed;
	jail_read_gate(jail);
	int exec_errno = jail_gate_verdict(jail, &execution->command, err);
	if (!stopped && exec_errno < 0)
		return exec_errno;
	if (!stopped && !jail->report.has_status)
		return fail(err, SBX_ESANDBOX, "the sandbox's init died during the command");
	/* As a shell has it, a program that cannot be run is the command's failure, not the
	 * sandbox's. */
	if (exec_errno > 0) {
		buffer_printf(said, "%.1024s: %s\n", execution->command.argv.items[0],
		              strerror(exec_errno));
		status = W_EXITCODE(exec_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, 0);
	}
	outcome->warm = jail->kind.warm || jail->has_paused;
	outcome->measured = jail->reported;
	outcome->cpu_ns = jail->report.ns;
	outcome->peak_bytes = jail->report.peak_bytes;
	execution_judge(outcome, execution, status, is_over_cpu(jail, status));
	/* Whether it had just exited when we stopped it is a race that should not show. */
	if (execution->cause != SBX_TERMINATION_EXITED)
		outcome_mark_killed(outcome, execution->cause);
	return 0;
}
