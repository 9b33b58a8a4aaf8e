/* POST /execute: runs code, and tells its output as that comes. */
#include "frontend/common/handles.h"
#include "frontend/common/spelling.h"
#include "frontend/server/e2b/contexts.h"
#include "frontend/server/e2b/handlers.h"
#include "frontend/server/e2b/outputs.h"
#include "os/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* One print is several writes, and clients take each piece for a line. So its end is
	 * awaited. */
	LINE_PATIENCE_MS = 100
};

struct execution {
	struct e2b_stream stream;
	struct e2b_sandbox *sandbox; /* the request has a reference */
	sbx_request *run;
	struct e2b_cell cell;
	struct buffer unsent[2];  /* of stdout and stderr */
	uint64_t patience_end_ns; /* for a line that has begun, or 0 */
};

static int keep_output(void *context, sbx_stream stream, const char *data, size_t size)
{
	struct execution *execution = context;

	if (stream == SBX_STREAM_STDOUT || stream == SBX_STREAM_STDERR)
		buffer_add(&execution->unsent[stream == SBX_STREAM_STDERR], data, size);
	return 0;
}

/* Each of these says how much of some output can be sent. */

static size_t whole_lines(struct bytes text)
{
	const char *last = memrchr(text.data, '\n', text.size);

	return last ? (size_t)(last - text.data) + 1 : 0;
}

static size_t whole_characters(struct bytes text)
{
	for (size_t back = 1; back <= 3 && back <= text.size; back++) {
		unsigned char byte = (unsigned char)text.data[text.size - back];
		size_t length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;

		if ((byte & 0xc0) != 0x80)
			return length > back ? text.size - back : text.size;
	}
	return text.size;
}

static size_t everything(struct bytes text)
{
	return text.size;
}

/* Returns whether any is left. */
static bool send_output(struct buffer *out, struct execution *execution,
                        size_t (*measure)(struct bytes))
{
	for (size_t i = 0; i < ARRAY_SIZE(execution->unsent); i++) {
		struct buffer *unsent = &execution->unsent[i];
		struct bytes text = {buffer_text(unsent), unsent->size};

		text.size = measure(text);
		e2b_add_text(out, i ? "stderr" : "stdout", text);
		buffer_drop(unsent, text.size);
		out->failed |= unsent->failed;
	}
	return execution->unsent[0].size > 0 || execution->unsent[1].size > 0;
}

static void send_what_is_due(struct buffer *out, struct execution *execution)
{
	if (execution->patience_end_ns && clock_now_ns() >= execution->patience_end_ns) {
		send_output(out, execution, whole_characters);
		execution->patience_end_ns = 0;
		return;
	}
	bool is_any_left = send_output(out, execution, whole_lines);
	if (!is_any_left || !execution->patience_end_ns || out->size > 0)
		execution->patience_end_ns = is_any_left ? clock_after_ms(LINE_PATIENCE_MS) : 0;
}

/* The SDKs learn of a sandbox's end from a broken connection. */
static int conclude(struct buffer *out, struct execution *execution)
{
	AUTO_RESULT result = NULL;
	AUTO_ARENA arena = {0};
	sbx_error err;

	if (execution->sandbox->has_ended)
		return -1;
	send_output(out, execution, everything);
	if (sbx_call_finish(&result, execution->cell.call, &err) == 0)
		e2b_add_result(out, result);
	else
		e2b_add_error(
			out, (sbx_exception){"SandboxError", spelled_with_flags(&arena, &err), ""});
	if (execution->cell.number)
		e2b_add_line(out, json_pack("{s:s, s:I}", "type", "number_of_executions",
		                            "execution_count", (json_int_t)execution->cell.number));
	e2b_add_line(out, json_pack("{s:s}", "type", "end_of_execution"));
	return 0;
}

static int next(struct e2b_stream *stream, struct buffer *out, struct awaited caller_left)
{
	struct execution *execution = (struct execution *)stream;
	struct awaited fds[] = {{sbx_call_fd(execution->cell.call), WAIT_READ}, caller_left};
	uint64_t silence_end_ns = clock_after_ms(E2B_KEEPALIVE_MS);

	while (!sbx_call_step(execution->cell.call)) {
		send_what_is_due(out, execution);
		if (clock_now_ns() >= silence_end_ns)
			e2b_add_line(out, json_pack("{s:s}", "type", "keepalive"));
		if (out->size > 0 || out->failed)
			return 1;
		if (wait_any(fds, ARRAY_SIZE(fds),
		             clock_sooner(silence_end_ns, execution->patience_end_ns)) < 0 ||
		    fds[1].ready)
			return -1;
	}
	return conclude(out, execution);
}

static void execution_free(struct e2b_stream *stream)
{
	struct execution *execution = (struct execution *)stream;

	e2b_cell_end(&execution->cell, execution->sandbox);
	sbx_request_free(execution->run);
	buffer_free(&execution->unsent[0]);
	buffer_free(&execution->unsent[1]);
	free(execution);
}

/* It runs until its client leaves, or its sandbox ends. */
static int make_run(struct execution *execution, const json_t *body, sbx_error *err)
{
	const char *code = NULL;

	TRY(e2b_read_text(&code, body, "code", err));
	if (!code)
		return fail(err, E2B_BAD_REQUEST, "code: must be given");
	TRY(sbx_request_new_run(&execution->run, code, strlen(code), err));
	TRY(sbx_request_set(execution->run, "timeout", "none", err));
	sbx_request_set_output(execution->run, keep_output, execution);
	return e2b_put_variables(execution->run, body, "env_vars", err);
}

int e2b_execute(struct e2b_request *request, sbx_error *err)
{
	const char *context_id = NULL, *language = NULL;

	TRY(e2b_read_text(&context_id, request->json, "context_id", err));
	TRY(e2b_read_text(&language, request->json, "language", err));
	if (context_id && language)
		return fail(err, E2B_BAD_REQUEST, "give context_id or language, and not both");
	/* The library would take that for a language's definition, which it trusts. */
	if (language && strchr(language, '{'))
		return fail(err, E2B_BAD_REQUEST, "language: must be a name");
	struct execution *execution = malloc(sizeof(*execution));
	if (!execution)
		return fail_memory(err);
	*execution = (struct execution){{next, execution_free}, request->sandbox};
	e2b_reply_stream(request, "application/x-ndjson", &execution->stream);
	TRY(make_run(execution, request->json, err));
	if (e2b_is_python(language))
		return e2b_cell_start(&execution->cell, request->sandbox, context_id,
		                      execution->run, err);
	TRY(sbx_request_set(execution->run, "lang", language, err));
	return sbx_call_start(&execution->cell.call, request->sandbox->session, execution->run,
	                      err);
}
