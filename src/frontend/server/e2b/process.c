/*
 * A started command. A thread reads its output and hands that to each watcher, at the pace of the
 * slowest. As on E2B, what it prints while nobody watches is lost.
 */
#include "frontend/server/e2b/process.h"

#include "frontend/common/handles.h"
#include "frontend/common/json.h"
#include "frontend/common/spelling.h"
#include "frontend/server/e2b/envelope.h"
#include "frontend/server/e2b/watcher.h"
#include "frontend/server/wire/base64.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
	EVENT_BYTES = 96 << 10,
	MAX_UNSENT_BYTES = 1 << 20,
	/* Past any real pid, so that `kill PID` in the sandbox cannot hit another process. */
	FIRST_PID = 1 << 22,
};

void e2b_process_release(struct e2b_process **process)
{
	if (*process && --(*process)->references == 0) {
		sbx_process_free((*process)->handle);
		json_decref((*process)->info);
		e2b_sandbox_release(&(*process)->sandbox);
		free(*process);
	}
	*process = NULL;
}

static bool is_any_behind(const struct e2b_process *process)
{
	const struct e2b_watcher *watcher;

	LIST_FOREACH(watcher, &process->watchers, link)
	{
		if (watcher->unsent.size > MAX_UNSENT_BYTES)
			return true;
	}
	return false;
}

/* Needs the lock. */
static void tell_all(struct e2b_process *process, const struct buffer *frames, bool is_last)
{
	for (struct e2b_watcher *watcher, *next = LIST_FIRST(&process->watchers);
	     (watcher = next);) {
		next = LIST_NEXT(watcher, link);
		e2b_watcher_tell(watcher, frames, is_last);
	}
}

static void pass_on_piece(struct e2b_process *process, const char *stream, struct bytes piece)
{
	struct e2b_sandbox *sandbox = process->sandbox;
	AUTO_BUFFER text = {0};
	AUTO_BUFFER frames = {0};

	base64_encode(&text, piece.data, piece.size);
	e2b_add_event(&frames, "data", text.failed ? NULL : json_pack("{s:s}", stream, text.data));
	LOCKED(&sandbox->lock);
	while (is_any_behind(process))
		condition_wait(&sandbox->changed, &sandbox->lock, 0);
	tell_all(process, &frames, false);
}

/* Returns how much there was. */
static size_t pass_on(struct e2b_process *process, const char *stream, const sbx_result *result,
                      const char *(*getter)(size_t *, const sbx_result *))
{
	size_t size;
	const char *data = getter(&size, result);

	for (size_t at = 0; at < size; at += EVENT_BYTES)
		pass_on_piece(process, stream,
		              (struct bytes){data + at, MIN(size - at, EVENT_BYTES)});
	return size;
}

/* Output with a hole in it must not pass for whole. */
static void dismiss_watchers(struct e2b_process *process, uint64_t dropped_bytes)
{
	AUTO_BUFFER frames = {0};
	sbx_error err;

	error_format(&err, E2B_TOO_LARGE, 0,
	             "%" PRIu64 " bytes of the command's output were lost, since it was more than "
	             "{max_output_bytes} ahead of its reader; write it to a file",
	             dropped_bytes);
	e2b_envelope_add_end(&frames, &err);
	LOCKED(&process->sandbox->lock);
	tell_all(process, &frames, true);
}

static int pass_on_output(struct e2b_process *process, sbx_error *err)
{
	AUTO_REQUEST read = NULL;

	TRY(sbx_request_new_process_read(&read, process->handle, err));
	TRY(sbx_request_set(read, "timeout", "none", err));
	for (size_t size = 1; size > 0;) {
		AUTO_RESULT result = NULL;

		TRY(sbx_session_call(&result, process->sandbox->session, read, err));
		if (sbx_result_dropped_bytes(result))
			dismiss_watchers(process, sbx_result_dropped_bytes(result));
		size = pass_on(process, process->has_terminal ? "pty" : "stdout", result,
		               sbx_result_stdout);
		size += pass_on(process, "stderr", result, sbx_result_stderr);
	}
	return 0;
}

static json_t *json_of_end(const sbx_result *result)
{
	sbx_termination termination = sbx_result_termination(result);
	const sbx_error *hint = spelling_hint(&(sbx_error){0}, result);
	int exit_code = sbx_result_exit_code(result);
	json_t *status = termination == SBX_TERMINATION_EXITED
	                         ? json_sprintf("exit status %d", exit_code)
	                         : json_string(sbx_termination_name(termination));
	json_t *error = !exit_code ? NULL : hint ? json_of_message(hint) : json_incref(status);

	return json_pack("{s:i, s:b, s:o, s:o*}", "exitCode", exit_code, "exited",
	                 termination == SBX_TERMINATION_EXITED, "status", status, "error", error);
}

static int see_through(struct buffer *last_frames, struct e2b_process *process, sbx_error *err)
{
	AUTO_REQUEST wait = NULL;
	AUTO_RESULT result = NULL;

	TRY(pass_on_output(process, err));
	TRY(sbx_request_new_process_wait(&wait, process->handle, err));
	TRY(sbx_session_call(&result, process->sandbox->session, wait, err));
	if (sbx_result_termination(result) == SBX_TERMINATION_TIMEOUT)
		return fail(err, E2B_LATE, "the command was killed at its timeout");
	if (sbx_result_termination(result) == SBX_TERMINATION_CANCELLED)
		return fail(err, E2B_GONE, "the sandbox was killed or reached its end of life");
	e2b_add_event(last_frames, "end", json_of_end(result));
	return 0;
}

static void conclude(struct e2b_process *process, const struct buffer *last_frames)
{
	LOCKED(&process->sandbox->lock);

	TAILQ_REMOVE(&process->sandbox->processes, process, link);
	process->has_ended = true;
	tell_all(process, last_frames, true);
}

static void *pump(void *context)
{
	struct e2b_process *process = context;
	struct buffer last_frames = {0};
	sbx_error err;
	int code = see_through(&last_frames, process, &err);

	e2b_envelope_add_end(&last_frames, code < 0 ? &err : NULL);
	conclude(process, &last_frames);
	buffer_free(&last_frames);
	e2b_process_release(&process);
	return NULL;
}

int e2b_process_watch(struct e2b_process *process, struct e2b_request *request, sbx_error *err)
{
	struct e2b_watcher *watcher;

	TRY(e2b_watcher_new(&watcher, request, json_object_get(process->info, "pid"), err));
	LOCKED(&process->sandbox->lock);
	if (process->has_ended)
		return fail(err, E2B_NOT_FOUND, "the process has ended");
	LIST_INSERT_HEAD(&process->watchers, watcher, link);
	watcher->is_listed = true;
	return 0;
}

static int start_pump(struct e2b_process *process, sbx_error *err)
{
	struct thread thread;
	LOCKED(&process->sandbox->lock);

	process->references++;
	if (thread_start(&thread, pump, process) < 0) {
		int code = fail_errno(err, SBX_ESANDBOX, "start a thread for the command");

		process->references--;
		tell_all(process, &(struct buffer){0}, true);
		return code;
	}
	thread_detach(thread);
	TAILQ_INSERT_TAIL(&process->sandbox->processes, process, link);
	return 0;
}

int e2b_process_adopt(struct e2b_request *request, sbx_process *handle, sbx_error *err)
{
	AUTO_PROCESS process = malloc(sizeof(*process));

	if (!process) {
		sbx_process_free(handle);
		return fail_memory(err);
	}
	*process = (struct e2b_process){
		.sandbox = e2b_sandbox_retain(request->sandbox),
		.handle = handle,
		.info = json_pack("{s:I, s:O, s:O*}", "pid",
	                          FIRST_PID + (json_int_t)sbx_process_id(handle), "config",
	                          e2b_field(request->json, "process"), "tag",
	                          e2b_field(request->json, "tag")),
		.has_terminal = e2b_field(request->json, "pty") != NULL,
		.references = 1,
	};
	if (!process->info)
		return fail_memory(err);
	TRY(e2b_process_watch(process, request, err));
	return start_pump(process, err);
}

int e2b_process_find(struct e2b_process **out, struct e2b_sandbox *sandbox, const json_t *message,
                     sbx_error *err)
{
	const json_t *selector = e2b_field(message, "process");
	const char *key = e2b_field(selector, "pid") ? "pid" : "tag";
	const json_t *wanted = e2b_field(selector, key);
	struct e2b_process *process;
	LOCKED(&sandbox->lock);

	if (!wanted)
		return fail(err, E2B_BAD_REQUEST, "process: must have a pid or a tag");
	TAILQ_FOREACH(process, &sandbox->processes, link)
	{
		if (!process->was_killed &&
		    json_equal(wanted, json_object_get(process->info, key))) {
			process->references++;
			*out = process;
			return 0;
		}
	}
	return fail(err, E2B_NOT_FOUND, "no process that runs has that %s", key);
}
