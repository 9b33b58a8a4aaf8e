/*
 * The job of a started process. Nobody may be reading, so its output stays here until the library
 * asks, and the oldest is dropped when there is too much. The process itself never waits for that.
 */
#include "agent/run/execution.h"

#include "agent/system/packet.h"
#include "agent/system/terminal.h"
#include "os/fd.h"

#include <signal.h>
#include <termios.h>

enum {
	/* Past this much in all of a session's processes, each that prints keeps only its newest.
	 */
	ALL_UNREAD_BYTES = 256 << 20,
	LEAST_KEPT_BYTES = 256 << 10,
	LAST_READS = 32, /* more than a pipe holds */
	FDS_OF_PROCESS = 6,
	FDS_OF_THE_REST = 96,
};

enum phase {
	PHASE_AWAITING_JAIL,
	PHASE_AT_GATE,
	PHASE_RUNNING
};

struct process {
	struct job job;
	enum phase phase;
	struct execution execution;
	struct backlog unread;
	size_t counted_bytes; /* its part of the runner's unread_bytes */
	int terminal_fd;      /* closing it would hang up on the process */
	bool counted, announced, mid_line;
};

static void count_unread(struct process *process)
{
	size_t size = backlog_size(&process->unread);

	process->execution.runner->unread_bytes += size - process->counted_bytes;
	process->counted_bytes = size;
}

static void note_output(struct process *process)
{
	const struct execution *execution = &process->execution;
	size_t most = execution->command.output_bytes;
	size_t fair = process->counted_bytes > LEAST_KEPT_BYTES ? process->counted_bytes
	                                                        : LEAST_KEPT_BYTES;
	bool crowded = execution->runner->unread_bytes > ALL_UNREAD_BYTES + most;

	backlog_trim(&process->unread, crowded && fair < most ? fair : most);
	count_unread(process);
	if (!process->announced)
		job_send(&process->job, FRAME_READABLE, (struct bytes){0});
	process->announced = true;
}

static void read_into(struct process *process, struct backlog_stream *stream, int *fd)
{
	if (backlog_read(stream, fd) > 0)
		note_output(process);
}

static void send_output(struct process *process)
{
	uint64_t dropped_bytes = backlog_send(&process->unread, &process->job);

	job_send_message(&process->job, FRAME_READ_DONE, codec_number, &dropped_bytes);
	count_unread(process);
	process->announced = false;
}

/* The library's warm compiler is none of the session's processes, and out of their reach. */
static int begin_compiler(struct execution *execution)
{
	execution->kind.workload = WORKLOAD_TOOL;
	execution->kind.is_guest = false;
	execution->kind.shape.cut_off = !execution->runner->parts.plan->host_network;
	return 0;
}

static int begin(struct job *job, struct bytes request, sbx_error *err)
{
	struct process *process = (struct process *)job;
	struct execution *execution = &process->execution;
	struct runner *runner = job->context;

	process->terminal_fd = -1;
	TRY(execution_begin(execution, job, request, err));
	if (execution->command.unlimited)
		return begin_compiler(execution);
	if ((runner->processes + 1) * FDS_OF_PROCESS + FDS_OF_THE_REST >
	    runner->parts.spawner->context->open_files.rlim_max)
		return fail(err, SBX_ELIMIT,
		            "the limit on open files leaves no room for more than %zu started "
		            "processes; end one first, or raise `ulimit -Hn`",
		            runner->processes);
	if (runner->processes >= MAX_PROCESSES)
		return fail(err, SBX_ELIMIT,
		            "a session can have %d started processes at once; end one first",
		            MAX_PROCESSES);
	runner->processes++;
	runner->processes_started++;
	process->counted = true;
	/* The process sends its terminal back over its first stdin. */
	execution->kind.input = execution->command.terminal.rows ? INPUT_PACKETS : INPUT_PIPE;
	execution->kind.mode = execution->command.terminal.rows ? LAUNCH_TERMINAL : LAUNCH_PLAIN;
	return 0;
}

/* A terminal has no end of file but the character, of which the first only ends a line. */
static int hear_input(struct process *process, struct bytes chunk, sbx_error *err)
{
	static const char ends[] = {CEOF, CEOF};
	struct input *input = &process->execution.input;

	if (process->execution.command.terminal.rows && chunk.size == 0)
		buffer_add(&input->pending, ends, process->mid_line ? 2 : 1);
	else
		TRY(input_hear(input, chunk, err));
	process->mid_line = chunk.size > 0 && chunk.data[chunk.size - 1] != '\n';
	return 0;
}

static int hear_signal(struct process *process, struct bytes body, sbx_error *err)
{
	uint64_t number = 0;

	TRY(message_read(&number, codec_number, body, &process->job.arena, err));
	if (number == SIGKILL)
		execution_stop(&process->execution, SBX_TERMINATION_SIGNAL);
	else if (number >= 1 && number <= HIGHEST_SIGNAL)
		jail_order(process->execution.jail, ORDER_SIGNAL, number);
	return 0;
}

/* The library sends none of these before STARTED. */
static int hear(struct job *job, const struct frame *frame, sbx_error *err)
{
	struct process *process = (struct process *)job;
	struct terminal_size size = {0};

	if (process->phase != PHASE_RUNNING)
		return 0;
	switch (frame->type) {
	case FRAME_STDIN:
		return hear_input(process, frame->body, err);
	case FRAME_SIGNAL:
		return hear_signal(process, frame->body, err);
	case FRAME_RESIZE:
		TRY(message_read(&size, codec_terminal_size, frame->body, &job->arena, err));
		terminal_resize(process->terminal_fd, size);
		return 0;
	default:
		send_output(process);
		return 0;
	}
}

static int take_terminal(struct process *process, sbx_error *err)
{
	struct jail *jail = process->execution.jail;

	packet_receive(jail->stdin_fd, &(char){0}, 1, &process->terminal_fd, 1);
	close_fd(&jail->stdin_fd);
	close_fd(&jail->stdout_fd);
	close_fd(&jail->stderr_fd);
	if ((jail->stdin_fd = fcntl(process->terminal_fd, F_DUPFD_CLOEXEC, 0)) < 0 ||
	    (jail->stdout_fd = fcntl(process->terminal_fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return fail_errno(err, SBX_ESANDBOX, "take the command's terminal");
	return 0;
}

/* 1 once the program runs, or has turned out to be missing, which is a result. */
static int start(struct process *process, sbx_error *err)
{
	struct execution *execution = &process->execution;
	struct job *job = &process->job;

	if (job->cancelled)
		return fail(err, SBX_ECANCELLED, "starting the process was cancelled");
	if (process->phase == PHASE_AWAITING_JAIL) {
		int armed = execution_await_jail(execution, job, err);

		if (armed <= 0)
			return armed;
		TRY(execution_start(execution, err));
		/* A compiler writes nothing that a case would undo, so no case need pause it. */
		if (!execution->command.unlimited)
			jail_let_last(execution->jail);
		process->phase = PHASE_AT_GATE;
	}
	if (!jail_await_gate(execution->jail, job))
		return 0;
	TRY(jail_gate_verdict(execution->jail, &execution->command, err));
	if (execution->command.terminal.rows)
		TRY(take_terminal(process, err));
	job_send(job, FRAME_STARTED, (struct bytes){0});
	process->phase = PHASE_RUNNING;
	return 1;
}

static int conclude(struct process *process, sbx_error *err)
{
	struct jail *jail = process->execution.jail;
	struct outcome outcome = {0};
	AUTO_BUFFER said = {0};

	for (int reads = 0; reads < LAST_READS; reads++) {
		read_into(process, &process->unread.out, &jail->stdout_fd);
		read_into(process, &process->unread.errors, &jail->stderr_fd);
	}
	TRY(execution_conclude(&outcome, &said, &process->execution, err));
	buffer_add(&process->unread.errors.bytes, said.data, said.size);
	if (said.size > 0)
		note_output(process);
	job_send(&process->job, FRAME_ENDING, (struct bytes){0});
	/* Whoever cancels it has let go of it. */
	if (!process->job.cancelled)
		send_output(process);
	job_send_message(&process->job, FRAME_EXIT, codec_outcome, &outcome);
	return JOB_DONE;
}

static int step(struct job *job, sbx_error *err)
{
	struct process *process = (struct process *)job;
	int started = process->phase == PHASE_RUNNING ? 1 : start(process, err);
	struct jail *jail = process->execution.jail;

	if (started <= 0)
		return started;
	if (job_take_event(job, jail->stdout_fd))
		read_into(process, &process->unread.out, &jail->stdout_fd);
	if (job_take_event(job, jail->stderr_fd))
		read_into(process, &process->unread.errors, &jail->stderr_fd);
	if (process->terminal_fd >= 0 && jail->stdout_fd < 0)
		close_fd(&jail->stdin_fd);
	if (process->unread.out.bytes.failed || process->unread.errors.bytes.failed)
		return fail_memory(err);
	output_await(job, jail);
	return execution_await_end(&process->execution, job) ? conclude(process, err) : JOB_GOES_ON;
}

static void end(struct job *job)
{
	struct process *process = (struct process *)job;

	backlog_free(&process->unread);
	count_unread(process);
	close_fd(&process->terminal_fd);
	process->execution.runner->processes -= process->counted;
	execution_end(&process->execution, job);
}

const struct job_kind process_job = {sizeof(struct process), begin, hear, step, end,
                                     .may_park = true};
