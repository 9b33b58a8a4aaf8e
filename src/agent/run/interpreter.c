/*
 * The job that runs one cell of an interactive session. The kernel is a payload, so it is only
 * asked to interrupt or to roll back: the clock, the output cap and the last resort are ours.
 */
#include "agent/run/execution.h"

#include "agent/system/packet.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/wait.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	INTERRUPT_GRACE_MS = 2000,
	KILL_GRACE_MS = 4000,
	REPORT_CHUNK_BYTES = 64 << 10,
};

/* src/guest/kernel_link.py has these too. */
enum word {
	WORD_RUN = 'r', /* `value` is a cell_task; with the source and perhaps a stdin */
	WORD_INTERRUPT = 'i',
	WORD_KILL = 'k',
	WORD_FINISHED = 'F',    /* `value` is an exit code */
	WORD_ROLLED_BACK = 'B', /* `value` is a wait status */
};

struct message {
	int32_t word, value;
	/* In an answer: what deaths have cost since the last. See struct outcome. */
	int32_t idle_status; /* or -1 */
	int32_t undone_cells, locks_lost;
};

enum phase {
	PHASE_PREPARING,
	PHASE_RUNNING,
	PHASE_INTERRUPTED,
	PHASE_KILLED,
	PHASE_LOST, /* the kernel will not answer, and its jail is being emptied */
	PHASE_ANSWERED,
};

struct cell {
	struct job job;
	struct interpreter *interpreter;
	enum phase phase;
	struct execution execution; /* it has a jail only while it starts the interpreter */
	struct output output;
	int source_fd;         /* the kernel adds its report to the end */
	uint64_t grace_end_ns; /* of each phase after PHASE_RUNNING */
	struct message answer;
	bool variables_lost; /* the interpreter that the last cell left was unfit */
	bool replacing;      /* and is still being ended */
	bool is_first;       /* what the interpreter prints as it starts belongs to this cell */
};

static void forget(struct interpreter *interpreter)
{
	close_fd(&interpreter->link_fd);
	jail_free(&interpreter->jail);
}

static bool interpreter_end(struct interpreter *interpreter, struct job *job)
{
	interpreter->attended = true;
	interpreter->loss_untold = false;
	if (interpreter->jail)
		jail_stop(interpreter->jail);
	if (interpreter->jail && jail_await_empty(interpreter->jail, job))
		forget(interpreter);
	return !interpreter->jail;
}

bool interpreters_end(struct runner *runner, struct job *job)
{
	/* One at a time, since a job can wait for only a few descriptors. */
	for (size_t i = 0; i < MAX_INTERPRETERS; i++)
		if (!interpreter_end(&runner->interpreters[i], job))
			return false;
	return true;
}

/* What it prints between cells is dropped. One that dies stays, for the next cell to tell of. */
static int watch_between_cells(struct job *job, sbx_error *err)
{
	struct interpreter *interpreter = job->context;
	struct jail *jail = interpreter->jail;

	(void)err;
	job_wait_for_others(job);
	if (!jail || interpreter->attended)
		return JOB_GOES_ON;
	if (job_take_event(job, jail->stdout_fd) || job_take_event(job, jail->stderr_fd))
		output_drop(jail);
	output_await(job, jail);
	jail_await_empty(jail, job);
	return JOB_GOES_ON;
}

static int attend(struct cell *cell, sbx_error *err)
{
	static const struct job_kind watching = {.step = watch_between_cells};
	struct runner *runner = cell->job.context;
	struct interpreter *interpreter =
		&runner->interpreters[cell->execution.command.interpreter];

	if (!interpreter->is_watched && !job_add_service(&cell->job, &watching, interpreter))
		return fail_memory(err);
	interpreter->is_watched = interpreter->attended = true;
	cell->interpreter = interpreter;
	return 0;
}

/* A kernel has nothing to say between cells. */
static bool is_sound(struct interpreter *interpreter)
{
	jail_listen(interpreter->jail);
	return interpreter->jail->state == JAIL_RUNNING &&
	       !fd_wait(interpreter->link_fd, WAIT_READ, WAIT_NOT_AT_ALL);
}

static int begin(struct job *job, struct bytes request, sbx_error *err)
{
	struct cell *cell = (struct cell *)job;

	cell->source_fd = -1;
	cell->execution.is_call = true;
	cell->execution.kind =
		(struct jail_kind){.workload = WORKLOAD_INTERPRETER, .input = INPUT_PACKETS};
	TRY(execution_begin(&cell->execution, job, request, err));
	TRY(attend(cell, err));
	struct interpreter *interpreter = cell->interpreter;
	bool restarts = cell->execution.command.cell_task == CELL_RESTART;
	cell->replacing = restarts || (interpreter->jail && !is_sound(interpreter));
	cell->variables_lost = !restarts && (cell->replacing || interpreter->loss_untold);
	return 0;
}

static int hear(struct job *job, const struct frame *frame, sbx_error *err)
{
	return input_hear(&((struct cell *)job)->execution.input, frame->body, err);
}

/* 1 once there is one. */
static int await_interpreter(struct cell *cell, sbx_error *err)
{
	struct interpreter *interpreter = cell->interpreter;
	struct execution *execution = &cell->execution;

	if (cell->replacing && !interpreter_end(interpreter, &cell->job))
		return 0;
	cell->replacing = false;
	if (interpreter->jail)
		return 1;
	int armed = execution_await_jail(execution, &cell->job, err);
	if (armed <= 0)
		return armed;
	TRY(jail_start(execution->jail, &execution->command, err));
	interpreter->jail = execution->jail;
	execution->jail = NULL;
	interpreter->link_fd = take_fd(&interpreter->jail->stdin_fd);
	jail_let_last(interpreter->jail);
	cell->is_first = true;
	return 1;
}

/* A kernel that does not take a word shows itself by its silence or its end. */
static void say(const struct cell *cell, enum word word, const int *fds, size_t fd_count)
{
	const struct message message = {.word = word,
	                                .value = (int32_t)cell->execution.command.cell_task};

	packet_send(cell->interpreter->link_fd, &message, sizeof(message), fds, fd_count);
}

static int hand_over(struct cell *cell, sbx_error *err)
{
	const struct command *command = &cell->execution.command;
	struct jail *jail = cell->interpreter->jail;
	AUTO_CLOSE int their_input = -1;

	cell->source_fd = file_in_memory(command->source);
	if (cell->source_fd < 0 ||
	    (command->has_stdin && (fd_pipe(&their_input, &jail->stdin_fd) < 0 ||
	                            fd_set_nonblocking(jail->stdin_fd) < 0)))
		return fail_errno(err, SBX_ESANDBOX, "hand the cell to the interpreter");
	if (!cell->is_first)
		output_drop(jail);
	cell->output.allowed_bytes = command->output_bytes;
	execution_start_clock(&cell->execution, jail);
	jail_watch_cpu(jail);
	say(cell, WORD_RUN, (const int[]){cell->source_fd, their_input}, 2);
	cell->phase = PHASE_RUNNING;
	return 1;
}

/* 1 once it has. */
static int start(struct cell *cell, sbx_error *err)
{
	int ready = await_interpreter(cell, err);

	if (ready > 0 && !cell->job.cancelled)
		ready = input_gather(&cell->execution.input, &cell->job, &cell->execution.command,
		                     NULL, err);
	return ready > 0 ? hand_over(cell, err) : ready;
}

static void enter(struct cell *cell, enum phase phase, uint64_t grace_ms)
{
	cell->phase = phase;
	cell->grace_end_ns = clock_after_ms(grace_ms);
}

/* A kernel's socket closes a moment before it is dead, and its own status says more than SIGKILL.
 */
static void lose(struct cell *cell)
{
	enter(cell, PHASE_LOST,
	      cell->execution.cause == SBX_TERMINATION_EXITED ? INTERRUPT_GRACE_MS : 0);
}

/* Not packet_receive(), which would accept descriptors. */
static void hear_kernel(struct cell *cell)
{
	struct {
		uint32_t present;
		struct message message;
	} packet;

	if (recv(cell->interpreter->link_fd, &packet, sizeof(packet), MSG_TRUNC) !=
	            sizeof(packet) ||
	    (packet.message.word != WORD_FINISHED && packet.message.word != WORD_ROLLED_BACK)) {
		lose(cell);
		return;
	}
	cell->answer = packet.message;
	cell->phase = PHASE_ANSWERED;
}

static sbx_termination cause_to_interrupt(struct cell *cell)
{
	if (cell->job.cancelled)
		return SBX_TERMINATION_CANCELLED;
	if (cell->output.overflowed)
		return SBX_TERMINATION_OUTPUT_LIMIT;
	return deadline_has_passed(&cell->execution.deadline, cell->interpreter->jail, &cell->job)
	               ? SBX_TERMINATION_TIMEOUT
	               : SBX_TERMINATION_EXITED;
}

static void press_if_due(struct cell *cell)
{
	if (cell->phase == PHASE_RUNNING) {
		cell->execution.cause = cause_to_interrupt(cell);
		if (cell->execution.cause == SBX_TERMINATION_EXITED)
			return;
		enter(cell, PHASE_INTERRUPTED, INTERRUPT_GRACE_MS);
		say(cell, WORD_INTERRUPT, NULL, 0);
	} else if (clock_now_ns() < cell->grace_end_ns) {
		/* It still has time. */
	} else if (cell->phase == PHASE_INTERRUPTED) {
		enter(cell, PHASE_KILLED, KILL_GRACE_MS);
		say(cell, WORD_KILL, NULL, 0);
	} else {
		cell->phase = PHASE_LOST;
		jail_stop(cell->interpreter->jail);
		return;
	}
	job_wait_until(&cell->job, cell->grace_end_ns);
}

/* True once the kernel has answered, or nothing of it is alive. */
static bool await_answer(struct cell *cell)
{
	struct interpreter *interpreter = cell->interpreter;
	struct jail *jail = interpreter->jail;
	struct job *job = &cell->job;

	output_relay(&cell->output, job, jail);
	/* Past the cap, a write that blocked would keep the interpreter from answering. */
	if (cell->output.overflowed) {
		output_drop(jail);
		output_await(job, jail);
	}
	input_relay(&cell->execution.input, job, &jail->stdin_fd);
	if (job_take_event(job, jail->control_fd))
		jail_listen(jail);
	if (cell->phase < PHASE_LOST && job_take_event(job, interpreter->link_fd))
		hear_kernel(cell);
	if (cell->phase == PHASE_ANSWERED)
		return true;
	if (cell->phase < PHASE_LOST && jail->state != JAIL_RUNNING)
		lose(cell);
	press_if_due(cell);
	if (cell->phase < PHASE_LOST)
		job_wait_for(job, interpreter->link_fd, POLLIN);
	return jail_await_empty(jail, job);
}

static void tell_losses(struct outcome *outcome, const struct cell *cell)
{
	const struct message *answer = &cell->answer;

	outcome->variables_lost = cell->variables_lost || cell->phase != PHASE_ANSWERED;
	if (cell->phase != PHASE_ANSWERED)
		return;
	outcome->rolled_back = answer->word == WORD_ROLLED_BACK;
	outcome->died_idle = answer->idle_status >= 0;
	outcome->idle_signal = WIFSIGNALED(answer->idle_status) ? WTERMSIG(answer->idle_status) : 0;
	outcome->idle_exit_code = WEXITSTATUS(answer->idle_status);
	outcome->undone_cells = (uint32_t)answer->undone_cells;
	outcome->locks_lost = answer->locks_lost;
}

static int status_of(const struct cell *cell)
{
	const struct notice *report = &cell->interpreter->jail->report;
	bool finished = cell->phase == PHASE_ANSWERED && cell->answer.word == WORD_FINISHED;

	if (cell->execution.cause != SBX_TERMINATION_EXITED)
		return finished ? SIGINT : SIGKILL;
	if (finished)
		return W_EXITCODE(cell->answer.value & 0xff, 0);
	if (cell->phase == PHASE_ANSWERED)
		return cell->answer.value;
	return report->has_status ? report->wait_status : SIGKILL;
}

static int check_that_it_started(struct cell *cell, sbx_error *err)
{
	struct jail *jail = cell->interpreter->jail;

	jail_read_gate(jail);
	int exec_errno = jail_gate_verdict(jail, &cell->execution.command, err);
	if (exec_errno <= 0)
		return exec_errno;
	errno = exec_errno;
	return fail_errno(err, SBX_EMISSING, "start the interpreter");
}

/* The library checks it. */
static void pass_on_report(struct cell *cell)
{
	off_t at = (off_t)cell->execution.command.source.size;
	char chunk[REPORT_CHUNK_BYTES];

	for (int i = 0; i < MAX_REPORT_BYTES / REPORT_CHUNK_BYTES; i++) {
		ssize_t got = pread(cell->source_fd, chunk, sizeof(chunk), at);

		if (got <= 0)
			return;
		job_send(&cell->job, FRAME_REPORT, (struct bytes){chunk, (size_t)got});
		at += got;
	}
}

static int conclude(struct cell *cell, sbx_error *err)
{
	struct execution *execution = &cell->execution;
	struct jail *jail = cell->interpreter->jail;
	struct outcome outcome = {0};

	output_drain(&cell->output, &cell->job, jail);
	if (cell->phase != PHASE_ANSWERED && execution->cause == SBX_TERMINATION_EXITED)
		TRY(check_that_it_started(cell, err));
	if (cell->output.overflowed && execution->cause == SBX_TERMINATION_EXITED)
		execution->cause = SBX_TERMINATION_OUTPUT_LIMIT;
	int status = status_of(cell);
	execution_measure(&outcome, execution, jail_cgroup(jail));
	execution_judge(&outcome, execution, status, jail->over_cpu && status != 0);
	tell_losses(&outcome, cell);
	cell->interpreter->loss_untold =
		outcome.variables_lost && execution->command.cell_task != CELL_RUN;
	if (cell->phase == PHASE_ANSWERED)
		pass_on_report(cell);
	job_send_message(&cell->job, FRAME_EXIT, codec_outcome, &outcome);
	return JOB_DONE;
}

/* A further interpreter starts anew only with its next cell, so one that gets none costs nothing.
 */
static int end_further(struct cell *cell)
{
	if (!interpreter_end(cell->interpreter, &cell->job))
		return JOB_GOES_ON;
	job_send_message(&cell->job, FRAME_EXIT, codec_outcome, &(struct outcome){0});
	return JOB_DONE;
}

static int step(struct job *job, sbx_error *err)
{
	struct cell *cell = (struct cell *)job;
	const struct command *command = &cell->execution.command;
	struct outcome outcome = {0};

	if (command->cell_task == CELL_RESTART && command->interpreter > 0)
		return end_further(cell);
	if (cell->phase == PHASE_PREPARING && job->cancelled && !cell->variables_lost) {
		outcome_mark_killed(&outcome, SBX_TERMINATION_CANCELLED);
		job_send_message(job, FRAME_EXIT, codec_outcome, &outcome);
		return JOB_DONE;
	}
	int started = cell->phase == PHASE_PREPARING ? start(cell, err) : 1;

	if (started <= 0)
		return started;
	return await_answer(cell) ? conclude(cell, err) : JOB_GOES_ON;
}

static void end(struct job *job)
{
	struct cell *cell = (struct cell *)job;
	struct interpreter *interpreter = cell->interpreter;

	if (interpreter)
		interpreter->attended = false;
	if (interpreter && interpreter->jail)
		close_fd(&interpreter->jail->stdin_fd);
	if (interpreter && cell->phase == PHASE_LOST)
		forget(interpreter);
	close_fd(&cell->source_fd);
	execution_end(&cell->execution, job);
}

const struct job_kind cell_job = {sizeof(struct cell), begin, hear, step, end};
