/* One run of an engine's client: bounded in time and output, logged, and open to cancellation. */
#include "placement/remote.h"

#include "base/clock.h"
#include "base/fd.h"

#include <ctype.h>
#include <poll.h>
#include <string.h>

enum {
	TIMEOUT_MS = 120000,
	WATCH_TIMEOUT_MS = 600000,
	CREATION_GRACE_MS = 10000,
	EXIT_GRACE_MS = 5000,
	OUTPUT_LIMIT_BYTES = 4 << 20,
	SAID_BYTES = 2000,
	READ_BYTES = 16 << 10,
	FINISHED = 1,
};

struct source {
	int fd;
	struct buffer line;
};

struct run {
	struct errand *errand;
	const struct remote *remote;
	struct child child;
	struct source out, errors;
};

void errand_free(struct errand *errand)
{
	buffer_free(&errand->output);
	buffer_free(&errand->said);
}

bool errand_said(const struct errand *errand, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (strcasestr(buffer_text(&errand->said), *phrases))
			return true;
	return false;
}

static int take_line(struct run *run, const struct source *source, const char *line, sbx_error *err)
{
	struct errand *errand = run->errand;

	if (source == &run->out && errand->on_line)
		return errand->on_line(errand->context, line, err);
	if (!line[0])
		return 0;
	if (errand->slow)
		remote_log(run->remote, line);
	buffer_printf(&errand->said, "%s%s", errand->said.size ? "\n" : "", line);
	if (errand->said.size > SAID_BYTES)
		buffer_drop(&errand->said, errand->said.size - SAID_BYTES);
	return 0;
}

static int take_lines(struct run *run, struct source *source, sbx_error *err)
{
	char *end;

	while (source->line.size && (end = memchr(source->line.data, '\n', source->line.size))) {
		*end = '\0';
		int code = take_line(run, source, source->line.data, err);
		if (code != 0)
			return code;
		buffer_drop(&source->line, (size_t)(end - source->line.data) + 1);
	}
	return 0;
}

static int read_source(struct run *run, struct source *source, sbx_error *err)
{
	struct errand *errand = run->errand;
	bool by_lines = source == &run->errors || errand->slow || errand->on_line;
	struct buffer *buffer = by_lines ? &source->line : &errand->output;
	char *room = buffer_reserve(buffer, READ_BYTES);

	if (!room)
		return fail_memory(err);
	ssize_t size = TEMP_FAILURE_RETRY(read(source->fd, room, READ_BYTES));
	buffer_commit(buffer, size > 0 ? (size_t)size : 0);
	if (buffer->size > OUTPUT_LIMIT_BYTES)
		return fail(err, SBX_ESANDBOX, "cannot %s: %s printed more than 4 MiB",
		            errand->action, run->remote->name);
	if (size <= 0)
		close_fd(&source->fd);
	if (size <= 0 && source->line.size)
		buffer_add_text(buffer, "\n");
	return take_lines(run, source, err);
}

/* 0 once the client has ended and its output is read, FINISHED if on_line says so, or an error. */
static int follow(struct run *run, sbx_error *err)
{
	const struct errand *errand = run->errand;
	const struct progress *progress = run->remote->progress;
	uint64_t deadline_ns =
		errand->slow ? 0 : clock_after_ms(errand->on_line ? WATCH_TIMEOUT_MS : TIMEOUT_MS);
	int code = 0;

	while (code == 0 && (run->out.fd >= 0 || run->errors.fd >= 0)) {
		struct pollfd fds[] = {{run->out.fd, POLLIN, 0},
		                       {run->errors.fd, POLLIN, 0},
		                       {progress ? progress->cancel_fd : -1, POLLIN, 0},
		                       {run->child.pidfd, POLLIN, 0}};
		int ready = poll(fds, ARRAY_SIZE(fds), clock_ms_until(deadline_ns));

		if (ready < 0 && errno != EINTR)
			return fail_errno(err, SBX_ESANDBOX, "wait for %s", run->remote->name);
		if (fds[2].revents)
			return fail(err, SBX_ECANCELLED, "opening the session was cancelled");
		if (clock_ms_until(deadline_ns) == 0)
			return fail(err, SBX_ESANDBOX, "cannot %s: timed out waiting for %s",
			            errand->action, run->remote->name);
		if (fds[0].revents)
			code = read_source(run, &run->out, err);
		else if (fds[1].revents)
			code = read_source(run, &run->errors, err);
		else if (fds[3].revents)
			break; /* A helper of the client's, such as ssh, may keep the pipes open. */
	}
	return code;
}

static int open_source(struct source *source)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	source->fd = fd_above_stdio(ends[0]);
	return fd_above_stdio(ends[1]);
}

static int start(struct run *run, sbx_error *err)
{
	const struct errand *errand = run->errand;
	AUTO_CLOSE int input_fd = file_in_memory(errand->input);
	AUTO_CLOSE int out_fd = open_source(&run->out);
	AUTO_CLOSE int errors_fd = open_source(&run->errors);
	/* Should the caller die, the keeper waits for whoever holds its pipe. */
	const int fds[] = {input_fd, out_fd, errors_fd,
	                   errand->creates ? run->remote->keeper_fd : -1};
	const struct spawn spawn = {.argv = errand->argv.items,
	                            .envp = run->remote->env.items,
	                            .fds = fds,
	                            .fd_count = ARRAY_SIZE(fds)};

	if (run->remote->arena->failed)
		return fail_memory(err);
	if (input_fd < 0 || out_fd < 0 || errors_fd < 0 || run->out.fd < 0 || run->errors.fd < 0)
		return fail_errno(err, SBX_ESANDBOX, "prepare to run %s", run->remote->name);
	return child_spawn(&run->child, &spawn, err);
}

/* The status is unknown to a caller that ignores SIGCHLD. Then the client's words decide. */
static bool has_failed(const struct errand *errand, int status)
{
	if (status != CHILD_STATUS_UNKNOWN)
		return status != 0;
	return ERRAND_SAID(errand, "error:", "error response", "error from", "error during",
	                   "cannot connect", "permission denied", "was refused", "non-zero code",
	                   "invalid ", "unable to ");
}

int errand_run(struct errand *errand, const struct remote *remote, sbx_error *err)
{
	struct run run = {errand, remote, CHILD_NONE, {.fd = -1}, {.fd = -1}};
	int code = start(&run, err);

	if (code == 0)
		code = follow(&run, err);
	child_end(&run.child, code == 0 ? EXIT_GRACE_MS : errand->creates ? CREATION_GRACE_MS : 0);
	close_fd(&run.out.fd);
	close_fd(&run.errors.fd);
	buffer_free(&run.out.line);
	buffer_free(&run.errors.line);
	if (code != 0)
		return code == FINISHED ? 0 : code;
	if (errand->on_line || has_failed(errand, run.child.status))
		return fail(err, SBX_ESANDBOX, "cannot %s: %s", errand->action,
		            errand->said.size ? errand->said.data : "the client gave no reason");
	while (errand->output.size && isspace((unsigned char)*buffer_tail(&errand->output, 1)))
		buffer_truncate(&errand->output, errand->output.size - 1);
	return 0;
}
