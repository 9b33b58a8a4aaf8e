/* The service process.Process: commands and terminals. */
#include "base/quantity.h"
#include "frontend/common/handles.h"
#include "frontend/server/e2b/handlers.h"
#include "frontend/server/e2b/process.h"
#include "frontend/server/wire/base64.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

static int read_argv(struct strings *argv, struct arena *arena, const json_t *config,
                     sbx_error *err)
{
	const json_t *args = e2b_field(config, "args");
	bool is_fit = !args || json_is_array(args);
	const char *program;

	TRY(e2b_need_text(&program, config, "cmd", err));
	strings_add(arena, argv, program);
	for (size_t i = 0; is_fit && i < json_array_size(args); i++) {
		is_fit = json_is_string(json_array_get(args, i));
		strings_add(arena, argv, json_string_value(json_array_get(args, i)));
	}
	if (!is_fit)
		return fail(err, E2B_BAD_REQUEST, "args: must be an array of strings");
	return arena->failed ? fail_memory(err) : 0;
}

static int read_size(int *rows, int *columns, const json_t *message, sbx_error *err)
{
	const json_t *size = e2b_field(e2b_field(message, "pty"), "size");
	uint64_t height = 24, width = 80;

	TRY(e2b_read_count(&height, size, "rows", 1, UINT16_MAX, err));
	TRY(e2b_read_count(&width, size, "cols", 1, UINT16_MAX, err));
	*rows = (int)height;
	*columns = (int)width;
	return 0;
}

/* As on E2B, the deadline of the stream that starts a command is the command's too. */
static int set_deadline(sbx_request *start, struct e2b_request *request, sbx_error *err)
{
	const char *text = e2b_header(request, "Connect-Timeout-Ms");
	uint64_t ms = 0;

	if (text)
		TRY(quantity_parse_count(&ms, "Connect-Timeout-Ms", text, err));
	return ms ? sbx_request_set(start, "timeout",
	                            arena_printf(&request->arena, "%" PRIu64 "ms", ms), err)
	          : 0;
}

static int make_start(sbx_request **out, struct e2b_request *request, sbx_error *err)
{
	const json_t *config = e2b_field(request->json, "process");
	struct strings argv = {0};
	const char *cwd = "", *tag;
	int rows, columns;

	TRY(read_argv(&argv, &request->arena, config, err));
	TRY(e2b_read_text(&cwd, config, "cwd", err));
	TRY(e2b_read_text(&tag, request->json, "tag", err));
	TRY(read_size(&rows, &columns, request->json, err));
	TRY(sbx_request_new_start(out, argv.items, err));
	TRY(sbx_request_set(*out, "workdir", e2b_resolve(request, cwd), err));
	TRY(e2b_put_variables(*out, config, "envs", err));
	if (e2b_field(request->json, "pty"))
		TRY(sbx_request_set_terminal(*out, rows, columns, err));
	return set_deadline(*out, request, err);
}

/* These two are short, so they go through even if the caller leaves. */
static int close_input(sbx_session *session, sbx_process *handle, sbx_error *err)
{
	AUTO_REQUEST close = NULL;

	TRY(sbx_request_new_process_close_stdin(&close, handle, err));
	return sbx_session_call(NULL, session, close, err);
}

static int send_signal(sbx_session *session, sbx_process *handle, int number, sbx_error *err)
{
	AUTO_REQUEST signal = NULL;

	TRY(sbx_request_new_process_signal(&signal, handle, number, err));
	return sbx_session_call(NULL, session, signal, err);
}

int e2b_start(struct e2b_request *request, sbx_error *err)
{
	sbx_session *session = request->sandbox->session;
	AUTO_REQUEST start = NULL;
	AUTO_RESULT started = NULL;
	bool has_input = true;

	TRY(e2b_read_flag(&has_input, request->json, "stdin", err));
	TRY(make_start(&start, request, err));
	/* To the SDKs, "not found" is about a process, and not about its directory. */
	if (e2b_call(&started, request, start, err) < 0)
		return e2b_status_of(err) == E2B_NOT_FOUND ? (err->code = E2B_BAD_REQUEST)
		                                           : err->code;
	sbx_process *handle = sbx_result_process(started, 0);
	int code = has_input || e2b_field(request->json, "pty") ? 0
	                                                        : close_input(session, handle, err);
	if (code == 0)
		code = e2b_process_adopt(request, sbx_result_process(started, 0), err);
	if (code < 0)
		send_signal(session, handle, SIGKILL, NULL);
	sbx_process_free(handle);
	return code;
}

int e2b_attach(struct e2b_request *request, sbx_error *err)
{
	AUTO_PROCESS process = NULL;

	TRY(e2b_process_find(&process, request->sandbox, request->json, err));
	return e2b_process_watch(process, request, err);
}

int e2b_list_processes(struct e2b_request *request, sbx_error *err)
{
	json_auto_t *list = json_array();
	const struct e2b_process *process;
	LOCKED(&request->sandbox->lock);

	TAILQ_FOREACH(process, &request->sandbox->processes, link)
	{
		if (!process->was_killed && json_array_append(list, process->info) < 0)
			return fail_memory(err);
	}
	return e2b_reply_json(request, 200, json_pack("{s:O}", "processes", list), err);
}

/* Writes the "input" of one message to the process that another names. */
static int write_input(struct e2b_request *request, const json_t *receiver, const json_t *message,
                       sbx_error *err)
{
	const json_t *input = e2b_field(message, "input");
	AUTO_PROCESS process = NULL;
	AUTO_REQUEST write = NULL;
	AUTO_BUFFER data = {0};
	const char *text = NULL;

	TRY(e2b_process_find(&process, request->sandbox, receiver, err));
	const char *stream = process->has_terminal ? "pty" : "stdin";
	TRY(e2b_read_text(&text, input, stream, err));
	if (!text || !base64_decode(&data, text, strlen(text)))
		return fail(err, E2B_BAD_REQUEST, "input: this process takes '%s', in base64",
		            stream);
	if (data.failed)
		return fail_memory(err);
	TRY(sbx_request_new_process_write(&write, process->handle, data.data, data.size, err));
	return e2b_call(NULL, request, write, err);
}

int e2b_send_input(struct e2b_request *request, sbx_error *err)
{
	TRY(write_input(request, request->json, request->json, err));
	return e2b_reply_json(request, 200, json_object(), err);
}

int e2b_stream_input(struct e2b_request *request, sbx_error *err)
{
	json_t *start = e2b_field(request->json, "start"), *data = e2b_field(request->json, "data");
	AUTO_PROCESS process = NULL;

	if (start) {
		json_decref(request->receiver);
		request->receiver = json_incref(start);
		return e2b_process_find(&process, request->sandbox, start, err);
	}
	if (data)
		return write_input(request, request->receiver, data, err);
	return e2b_field(request->json, "keepalive")
	               ? 0
	               : fail(err, E2B_BAD_REQUEST,
	                      "stream: a message must be start, data or keepalive");
}

int e2b_close_input(struct e2b_request *request, sbx_error *err)
{
	AUTO_PROCESS process = NULL;

	TRY(e2b_process_find(&process, request->sandbox, request->json, err));
	TRY(close_input(request->sandbox->session, process->handle, err));
	return e2b_reply_json(request, 200, json_object(), err);
}

/* Protocol buffers' JSON has a name or a number. 0 for any other. */
static int signal_named(const json_t *signal)
{
	const char *name = json_is_string(signal) ? json_string_value(signal) : "";

	if (strcmp(name, "SIGNAL_SIGKILL") == 0 || json_integer_value(signal) == SIGKILL)
		return SIGKILL;
	return strcmp(name, "SIGNAL_SIGTERM") == 0 || json_integer_value(signal) == SIGTERM
	               ? SIGTERM
	               : 0;
}

int e2b_send_signal(struct e2b_request *request, sbx_error *err)
{
	int number = signal_named(e2b_field(request->json, "signal"));
	AUTO_PROCESS process = NULL;

	if (!number)
		return fail(err, E2B_BAD_REQUEST,
		            "signal: must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
	TRY(e2b_process_find(&process, request->sandbox, request->json, err));
	TRY(send_signal(request->sandbox->session, process->handle, number, err));
	if (number == SIGKILL)
		process->was_killed = true;
	return e2b_reply_json(request, 200, json_object(), err);
}

int e2b_resize(struct e2b_request *request, sbx_error *err)
{
	AUTO_PROCESS process = NULL;
	AUTO_REQUEST resize = NULL;
	int rows, columns;

	TRY(read_size(&rows, &columns, request->json, err));
	TRY(e2b_process_find(&process, request->sandbox, request->json, err));
	TRY(sbx_request_new_process_resize(&resize, process->handle, rows, columns, err));
	TRY(e2b_call(NULL, request, resize, err));
	return e2b_reply_json(request, 200, json_object(), err);
}
