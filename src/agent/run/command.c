/* The job that runs one command of a call, warm or cold, and undoes it if it is a test case. */
#include "agent/run/early.h"

#include "agent/files/staged.h"
#include "os/clock.h"
#include "os/fd.h"

enum {
	HOLD_MS = 3
};

enum phase {
	PHASE_NEW,
	PHASE_CLAIMED, /* it has any runtime that was started for it */
	PHASE_STAGED,
	PHASE_RUNNING,
	PHASE_TIDIED
};

struct run {
	struct job job;
	enum phase phase;
	struct execution execution;
	struct staged staged;
	struct output output;
};

static void choose_kind(struct execution *execution)
{
	const struct command *command = &execution->command;
	struct jail_kind *kind = &execution->kind;

	/* A case must find nothing of another, and no port of a process that is paused for it. */
	kind->shape.cut_off = command->undo && !execution->runner->parts.plan->host_network;
	kind->workload = command->unlimited ? WORKLOAD_TOOL : WORKLOAD_COMMAND;
	kind->input = command->input_is_file ? INPUT_FILE : INPUT_PIPE;
	kind->mode = command->merge_output ? LAUNCH_MERGED : LAUNCH_PLAIN;
	if (command->stores)
		kind->mode = LAUNCH_STORE;
	kind->is_guest &= !command->undo && !command->unlimited;
}

static int begin(struct job *job, struct bytes request, sbx_error *err)
{
	struct run *run = (struct run *)job;
	struct runner *runner = job->context;

	run->staged = (struct staged){.storage = runner->storage, .dir_fd = -1};
	run->execution.is_call = true;
	TRY(execution_begin(&run->execution, job, request, err));
	choose_kind(&run->execution);
	if (!run->execution.command.makes_image || !runner->parts.image.ready)
		return JOB_GOES_ON;
	job_send_message(job, FRAME_EXIT, codec_outcome, &(struct outcome){.warm = true});
	return JOB_DONE;
}

static int hear(struct job *job, const struct frame *frame, sbx_error *err)
{
	return input_hear(&((struct run *)job)->execution.input, frame->body, err);
}

/* Whether it is the command that Python was paused in. */
static bool is_as_paused(const struct run *run)
{
	const struct runner *runner = run->job.context;

	return run->execution.command.warm && !run->staged.renamed &&
	       !runner->network.has_new_variables && !runner->parts.tools_in_variables;
}

/* The host can write at any moment, so its files are looked at for every call. */
static bool template_can_serve(const struct run *run)
{
	const struct runner *runner = run->job.context;
	struct template *template = runner->parts.template;
	bool checked = runner->warm_check.fit && runner->warm_check.serial + 1 == run->job.serial &&
	               runner->warm_check.template_generation == template->generation;

	return template_is_current(template) && (checked || template_fits_session(template));
}

/* 1 once it has. */
static int stage(struct run *run, sbx_error *err)
{
	struct runner *runner = run->job.context;
	struct command *command = &run->execution.command;
	struct jail_kind *kind = &run->execution.kind;

	if (run->phase == PHASE_NEW && !early_claim(runner->early, &run->execution, &run->job))
		return 0;
	run->phase = PHASE_CLAIMED;
	int ready =
		command->undo ? undo_prepare(&runner->undo, &run->job, command->writable, err) : 1;
	if (ready <= 0)
		return ready;
	if (*command->source_path)
		TRY(staged_write(&run->staged, command, &run->job.arena, err));
	kind->warm = is_as_paused(run) && template_can_serve(run);
	kind->resumes = is_as_paused(run) && runner->parts.image.ready;
	run->phase = PHASE_STAGED;
	return 1;
}

/* 1 once it is armed, and Python has paused in it if that is to resume from the image. */
static int await_jail(struct run *run, sbx_error *err)
{
	struct execution *execution = &run->execution;
	struct jail_parts *parts = &execution->runner->parts;
	int ready = execution_await_jail(execution, &run->job, err);

	if (ready <= 0 || !execution->kind.resumes)
		return ready;
	if (execution->jail->go_fd < 0) {
		const struct command reader =
			image_reader(&run->job.arena, parts->plan, &execution->command);

		TRY(jail_start_pausing(execution->jail, &reader, parts->image.files,
		                       IMAGE_FILE_COUNT - 1, err));
	}
	ready = jail_await_pause(execution->jail, &run->job);
	if (ready >= 0)
		return ready;
	/* It has found that a new interpreter would differ. */
	image_drop(&parts->image);
	jail_free(&execution->jail);
	execution->kind.resumes = false;
	return execution_await_jail(execution, &run->job, err);
}

/* The writer never pauses, but is handed its files in that way. */
static int start_writer(struct run *run, sbx_error *err)
{
	struct execution *execution = &run->execution;
	struct jail_parts *parts = &execution->runner->parts;

	strings_add_all(&run->job.arena, &execution->command.env,
	                parts->plan->runtime.pause_env.items);
	TRY(image_begin(&parts->image, err));
	return jail_start_pausing(execution->jail, &execution->command, parts->image.files,
	                          IMAGE_FILE_COUNT, err);
}

/* What an interpreter prints as it starts belongs in every command's output. */
static bool finish_image(struct run *run, const struct outcome *outcome)
{
	struct jail_parts *parts = &run->execution.runner->parts;
	bool silent = run->output.allowed_bytes == run->execution.command.output_bytes ||
	              parts->plan->wishes.preload.count > 0;

	image_finish(&parts->image, outcome->exit_code == 0 && silent && !run->staged.renamed);
	return parts->image.ready;
}

/* 1 once it has. */
static int start(struct run *run, sbx_error *err)
{
	struct execution *execution = &run->execution;
	int ready = run->phase < PHASE_STAGED ? stage(run, err) : 1;

	if (ready > 0)
		ready = await_jail(run, err);
	if (ready > 0)
		ready = input_gather(&execution->input, &run->job, &execution->command,
		                     &execution->jail->stdin_fd, err);
	if (ready <= 0)
		return ready;
	if (!execution->command.has_stdin)
		close_fd(&execution->jail->stdin_fd);
	if (execution->command.makes_image)
		TRY(start_writer(run, err));
	TRY(execution_start(execution, err));
	run->output = output_of(&execution->command);
	/* Input that is yet to come may be the answer to that output. */
	run->output.held_until_ns = execution->command.input_first ? clock_after_ms(HOLD_MS) : 0;
	if (execution->command.cpu_ns)
		jail_order(execution->jail, ORDER_TALLY_CPU, execution->command.cpu_ns);
	run->phase = PHASE_RUNNING;
	return 1;
}

/* Its exit code is an errno. Here a link is no fault, unless it is part of a loop. */
static int check_stored(const struct outcome *outcome, const char *path, sbx_error *err)
{
	errno = (int)outcome->exit_code;
	if (outcome->termination != SBX_TERMINATION_EXITED || errno == 0)
		return 0;
	return errno == ELOOP ? fail_errno(err, SBX_EIO, "write '%s'", path)
	                      : transfer_fail(err, "write", path, "");
}

static int conclude(struct outcome *outcome, struct run *run, sbx_error *err)
{
	struct execution *execution = &run->execution;
	AUTO_BUFFER said = {0};

	outcome->dropped_bytes = output_drain(&run->output, &run->job, execution->jail);
	if (run->output.overflowed && execution->cause == SBX_TERMINATION_EXITED)
		execution->cause = SBX_TERMINATION_OUTPUT_LIMIT;
	TRY(execution_conclude(outcome, &said, execution, err));
	if (execution->command.stores)
		TRY(check_stored(outcome, execution->command.argv.items[0], err));
	if (execution->command.makes_image)
		outcome->warm = finish_image(run, outcome);
	buffer_truncate(&said, run->output.allowed_bytes);
	if (said.size > 0)
		job_send(&run->job, execution->command.merge_output ? FRAME_STDOUT : FRAME_STDERR,
		         (struct bytes){said.data, said.size});
	return JOB_DONE;
}

static int advance(struct outcome *outcome, struct run *run, sbx_error *err)
{
	struct execution *execution = &run->execution;

	if (run->phase != PHASE_RUNNING && run->job.cancelled) {
		outcome_mark_killed(outcome, SBX_TERMINATION_CANCELLED);
		return JOB_DONE;
	}
	int started = run->phase == PHASE_RUNNING ? 1 : start(run, err);
	if (started <= 0)
		return started;
	output_relay(&run->output, &run->job, execution->jail);
	if (run->output.overflowed)
		execution_stop(execution, SBX_TERMINATION_OUTPUT_LIMIT);
	return execution_await_end(execution, &run->job) ? conclude(outcome, run, err)
	                                                 : JOB_GOES_ON;
}

static int tidy(struct run *run, sbx_error *err)
{
	struct runner *runner = run->job.context;

	run->phase = PHASE_TIDIED;
	staged_remove(&run->staged);
	if (run->execution.command.undo && runner->undo.in_case && runner->undo.saved)
		TRY(undo_restore(&runner->undo, &run->job, err));
	storage_relax(runner->storage);
	return 0;
}

static int step(struct job *job, sbx_error *err)
{
	struct run *run = (struct run *)job;
	struct outcome outcome = {0};
	int code = advance(&outcome, run, err);

	if (code == JOB_GOES_ON)
		return code;
	TRY(tidy(run, err));
	if (code == JOB_DONE)
		job_send_message(job, FRAME_EXIT, codec_outcome, &outcome);
	return code;
}

static void end(struct job *job)
{
	struct run *run = (struct run *)job;
	struct runner *runner = job->context;

	if (run->phase != PHASE_TIDIED)
		tidy(run, &(sbx_error){0});
	if (run->execution.command.undo)
		undo_end_case(&runner->undo);
	/* Its copy is of fewer volumes than a case needs. */
	if (run->execution.command.makes_image)
		undo_end_series(&runner->undo);
	if (run->execution.command.warm)
		early_expect(runner->early, job);
	backlog_free(&run->output.tail);
	execution_end(&run->execution, job);
}

const struct job_kind command_job = {sizeof(struct run), begin, hear, step, end};

/* With no job under way and no process left, nothing can change the session's files. */
static int check_ahead(struct job *job, sbx_error *err)
{
	struct runner *runner = job->context;
	struct template *template = runner->parts.template;
	uint64_t serial = job_newest_serial(job);

	(void)err;
	if (runner->warm_check.serial != serial && runner->spares.armed &&
	    job_count_others(job) == 0 && LIST_EMPTY(&runner->parts.lasting) && template->ready) {
		runner->warm_check.serial = serial;
		runner->warm_check.template_generation = template->generation;
		runner->warm_check.fit = template_fits_session(template);
	}
	job_wait_for_others(job);
	return JOB_GOES_ON;
}

const struct job_kind warm_check_service = {.step = check_ahead};
