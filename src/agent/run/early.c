/* When to start a runtime early, and whether it fits the command that then comes. */
#include "agent/run/early.h"

#include "agent/files/staged.h"
#include "os/clock.h"
#include "os/fd.h"

#include <string.h>

enum {
	/* A caller that has more to ask, or is about to close, does so sooner. */
	QUIET_MS = 5
};

struct early {
	struct runner *runner;
	/* What is expected: the last command that could be served, without its source. */
	struct arena arena;
	struct command command;
	struct jail_kind kind;
	uint64_t serial, start_ns; /* of the job that it would follow; and when, or 0 */
	bool was_wasted;           /* the last one came after other requests */
	bool cannot_pause;

	struct execution execution; /* it has a jail from the start until the claim */
	/*
	 * Ruby and R open their program as they begin, and read it last. So a file stands in for it
	 * until the pause, and gets the source at the call.
	 */
	struct staged stand_in;
	int stand_in_fd;
};

struct early *early_new(struct arena *arena, struct runner *runner)
{
	struct early *early = arena_alloc(arena, sizeof(*early));

	if (early)
		*early = (struct early){runner, .stand_in = {runner->storage, .dir_fd = -1},
		                        .stand_in_fd = -1};
	return early;
}

static void discard(struct early *early)
{
	early->start_ns = 0;
	jail_free(&early->execution.jail);
	staged_remove(&early->stand_in);
	close_fd(&early->stand_in_fd);
}

static bool can_serve(const struct early *early, const struct command *command)
{
	const struct runner *runner = early->runner;
	const struct runtime *runtime = &runner->parts.plan->runtime;

	return command->warm && runtime->pause_env.count > 0 && !runtime->pauses_as_image &&
	       !early->cannot_pause && !runner->network.has_new_variables &&
	       !runner->parts.tools_in_variables;
}

static bool is_same_but_end(const struct strings *longer, const struct strings *list, size_t more)
{
	for (size_t i = 0; i < list->count && i < longer->count; i++)
		if (strcmp(longer->items[i], list->items[i]) != 0)
			return false;
	return longer->count == list->count + more;
}

static bool is_expected(const struct early *early, const struct execution *execution)
{
	const struct command *command = &execution->command;
	const struct jail_kind *kind = &execution->kind;
	size_t added = early->runner->parts.plan->runtime.pause_env.count;

	return is_same_but_end(&early->command.argv, &command->argv, 0) &&
	       is_same_but_end(&early->command.env, &command->env, added) &&
	       strcmp(early->command.cwd, command->cwd) == 0 &&
	       early->kind.shape.writable == kind->shape.writable &&
	       early->kind.shape.cut_off == kind->shape.cut_off && early->kind.input == kind->input;
}

static void copy_strings(struct arena *arena, struct strings *out, const struct strings *strings)
{
	for (size_t i = 0; i < strings->count; i++)
		strings_add(arena, out, arena_text(arena, strings->items[i]));
}

static void remember(struct early *early, const struct execution *execution)
{
	const struct command *given = &execution->command;
	struct arena *arena = &early->arena;

	arena_free(arena);
	early->kind = execution->kind;
	early->command = (struct command){.cwd = arena_text(arena, given->cwd),
	                                  .source_path = arena_text(arena, given->source_path),
	                                  .source = bytes_of_text("\n"),
	                                  .warm_prelude = ""};
	copy_strings(arena, &early->command.argv, &given->argv);
	copy_strings(arena, &early->command.env, &given->env);
	copy_strings(arena, &early->command.env, &early->runner->parts.plan->runtime.pause_env);
	if (arena->failed)
		early->command.argv.count = 0;
}

/* 1 once it has paused, and -1 if it will not. */
static int await_pause(struct early *early, struct job *job)
{
	int paused = jail_await_pause(early->execution.jail, job);

	if (paused != 0)
		staged_remove(&early->stand_in);
	early->cannot_pause |= paused < 0;
	return paused;
}

static bool fill_stand_in(struct early *early, struct bytes source)
{
	return ftruncate(early->stand_in_fd, 0) == 0 &&
	       fd_write_all(early->stand_in_fd, source.data, source.size) == 0;
}

bool early_claim(struct early *early, struct execution *execution, struct job *job)
{
	bool servable = can_serve(early, &execution->command);
	struct jail **jail = &early->execution.jail;

	if (servable && is_expected(early, execution) && early->stand_in_fd >= 0) {
		int paused = await_pause(early, job);

		if (paused == 0)
			return false;
		jail_read_gate(*jail);
		jail_listen(*jail);
		if (paused > 0 && (*jail)->state == JAIL_ARMED &&
		    fill_stand_in(early, execution->command.source)) {
			execution->jail = *jail;
			*jail = NULL;
		}
	}
	discard(early);
	if (!servable)
		return true;
	early->was_wasted = early->command.argv.count > 0 &&
	                    (!is_expected(early, execution) || job->serial != early->serial + 1);
	remember(early, execution);
	return true;
}

/* A command that was cancelled before its claim has left its runtime to the next. */
void early_expect(struct early *early, const struct job *job)
{
	early->serial = job->serial;
	if (early->command.argv.count > 0 && !early->was_wasted && !early->cannot_pause &&
	    early->stand_in_fd < 0)
		early->start_ns = clock_after_ms(QUIET_MS);
}

/* Nothing else may change the session's files, and none of them may be code that would run. */
static bool may_start(const struct early *early, const struct job *job)
{
	const struct jail_parts *parts = &early->runner->parts;

	return job_newest_serial(job) == early->serial && job_count_others(job) == 0 &&
	       LIST_EMPTY(&parts->lasting) && template_fits_session(parts->template);
}

static int launch(struct early *early, sbx_error *err)
{
	struct command command = early->command;
	struct staged *stand_in = &early->stand_in;
	AUTO_ARENA arena = {0};

	command.argv = (struct strings){0};
	strings_add_all(&arena, &command.argv, early->command.argv.items);
	TRY(staged_write(stand_in, &command, &arena, err));
	stand_in->name = arena_text(&early->arena, stand_in->name);
	early->stand_in_fd =
		openat(stand_in->dir_fd, stand_in->name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	if (stand_in->renamed || early->stand_in_fd < 0)
		return -1;
	return jail_start_pausing(early->execution.jail, &command, NULL, 0, err);
}

static int start(struct early *early, struct job *job, sbx_error *err)
{
	if (!early->execution.jail) {
		if (!may_start(early, job))
			return -1;
		early->execution = (struct execution){early->runner, .kind = early->kind};
	}
	int armed = execution_await_jail(&early->execution, job, err);
	if (armed <= 0)
		return armed;
	early->start_ns = 0;
	return launch(early, err);
}

static int step(struct job *job, sbx_error *err)
{
	struct early *early = job->context;

	if (early->start_ns > clock_now_ns())
		job_wait_until(job, early->start_ns);
	else if (early->start_ns && start(early, job, err) < 0)
		discard(early);
	/* A command that has come waits for the pause itself. */
	if (early->stand_in.name && job_count_others(job) == 0 && await_pause(early, job) < 0)
		discard(early);
	job_wait_for_others(job);
	return JOB_GOES_ON;
}

/* A command has its turn in early_claim(). */
static void notice(struct job *job, enum frame_type request)
{
	if (request != FRAME_RUN)
		discard(job->context);
}

const struct job_kind early_service = {.step = step, .notice = notice};
