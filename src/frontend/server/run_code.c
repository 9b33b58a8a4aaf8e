/* POST /run_code. */
#include "frontend/common/drive.h"
#include "frontend/server/advice.h"
#include "frontend/server/attempt.h"
#include "frontend/server/sleep_watch.h"
#include "frontend/server/wrapper.h"
#include "os/clock.h"

#include <string.h>

/* Any other may have a compiler. */
static bool is_interpreted(const char *language)
{
	static const char *const names[] = {"python", "javascript", "ruby", "r",      "bash",
	                                    "php",    "lua",        "perl", "pytest", "jest"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(language, names[i]) == 0)
			return true;
	return false;
}

static int read_timeouts(struct submission *submission, double max_seconds, sbx_error *err)
{
	double run = 0, compile = 0;

	TRY(submission_read_timeout(&run, submission, "run_timeout", "timeout", max_seconds, err));
	TRY(submission_read_timeout(&compile, submission, "compile_timeout", "compile_timeout",
	                            max_seconds, err));
	submission->compile_seconds = compile;
	submission->timeouts_seconds = compile + run;
	submission->max_seconds = is_interpreted(submission->language) ? run : compile + run;
	return 0;
}

static void classify_code(struct submission *submission)
{
	json_t *code = submission_field(submission, "code");
	struct bytes source = {json_string_value(code), json_string_length(code)};

	submission->is_wrapped =
		strcmp(submission->language, "python") == 0 && wrapper_begins(source);
	if (!is_interpreted(submission->language))
		submission->compiled_code = json_incref(code);
}

static int parse(struct submission *submission, double max_timeout_seconds, sbx_error *err)
{
	const json_t *input = submission_field(submission, "stdin");

	TRY(submission_read_code(submission, sbx_request_new_run, err));
	if (input && !json_is_string(input))
		return fail(err, SBX_EINVAL, "stdin: must be a string or null");
	if (input)
		TRY(name_field(sbx_request_set_stdin(submission->run, json_string_value(input),
		                                     json_string_length(input), err),
		               "stdin", err));
	TRY(submission_read_language(&submission->language, submission->document, err));
	classify_code(submission);
	return read_timeouts(submission, max_timeout_seconds, err);
}

/* Into attempt->result. */
static int call(struct attempt *attempt, sbx_session *session, sbx_error *err)
{
	sbx_request *run = attempt->submission->run;
	sbx_result **result = &attempt->result;

	sbx_result_free(*result);
	*result = NULL;
	if (attempt->server->client_margin_ns) {
		TRY(sbx_request_set(run, "watch_sleep", "true", err));
		TRY(sleep_watch_call(result, &attempt->server->queue, session, run,
		                     attempt->client_left, err));
	} else {
		TRY(drive_call(result, session, run, attempt->client_left, -1, err));
	}
	if (sbx_result_termination(*result) == SBX_TERMINATION_CANCELLED)
		return fail(err, SBX_ECANCELLED, "the client has left");
	return 0;
}

/* Without a copy, each compiles for itself. If the sandbox is at fault, the run will tell. */
static int compile_for_all(struct attempt *attempt, sbx_session *session, sbx_error *err)
{
	struct server *server = attempt->server;

	TRY(sbx_request_set(attempt->submission->run, "compile_only", "true", err));
	int code = call(attempt, session, err);
	if (code == SBX_ECANCELLED)
		return code;
	if (code == 0)
		sharing_offer(&attempt->sharer, &server->sharing, &attempt->result);
	queue_release_gate(&server->queue, &attempt->ticket, GATE_OPEN);
	return sbx_request_set(attempt->submission->run, "compile_only", "false", err);
}

static bool did_not_compile(const sbx_result *result)
{
	return result && sbx_result_termination(result) == SBX_TERMINATION_COMPILE_ERROR;
}

/* The shared result, if it spares this request its compilation. */
static const sbx_result *usable_build(struct attempt *attempt)
{
	const sbx_result *build = sharing_result(&attempt->sharer, &attempt->server->sharing);

	/* What a compiler that failed has left is only in its own sandbox. */
	return did_not_compile(build) && attempt->submission->fetch_paths.count ? NULL : build;
}

static int run_program(const sbx_result **out, struct attempt *attempt, sbx_session *session,
                       sbx_error *err)
{
	const sbx_result *build = usable_build(attempt);
	uint64_t last_start_ns = attempt->last_start_ns + (build ? attempt->ticket.spared_ns : 0);

	/* Making the sandbox may have taken the time that the queue left. */
	attempt->refused = attempt->last_start_ns && clock_now_ns() > last_start_ns;
	if (attempt->refused)
		return fail_too_late(err);
	if (attempt->ticket.holds_gate) {
		TRY(compile_for_all(attempt, session, err));
		build = sharing_result(&attempt->sharer, &attempt->server->sharing);
	}
	*out = build ? build : attempt->result;
	if (did_not_compile(*out))
		return 0;
	TRY(sbx_request_set_compiled(attempt->submission->run, build, err));
	TRY(call(attempt, session, err));
	*out = attempt->result;
	return 0;
}

static int carry_out(struct attempt *attempt, sbx_session *session, sbx_error *err)
{
	const sbx_result *run;

	TRY(run_program(&run, attempt, session, err));
	const sbx_result *compilation = sbx_result_compilation(run);
	attempt->succeeded = result_is_success(run);
	advice_of_result(&attempt->message, run, attempt->submission->memory_bytes);
	TRY(attempt_set(attempt, "compile_result", json_of_stage(compilation), err));
	if (!compilation || result_is_success(compilation))
		TRY(attempt_set(attempt, "run_result", json_of_stage(run), err));
	return attempt_fetch_files(attempt, session, err);
}

const struct task run_code_task = {
	parse, "{\"compile_result\": null, \"run_result\": null, \"files\": {}}", carry_out};
