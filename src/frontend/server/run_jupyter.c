/* POST /run_jupyter: the cells of one notebook, in an interactive session. */
#include "frontend/common/drive.h"
#include "frontend/common/handles.h"
#include "frontend/common/json.h"
#include "frontend/server/attempt.h"
#include "frontend/server/wire/notebook.h"
#include "os/clock.h"

#include <stdio.h>
#include <string.h>

enum {
	DEFAULT_TOTAL_SECONDS = 45,
	MAX_ANSWER_BYTES = 64 << 20
};

struct notebook {
	json_t *cells;
	uint64_t start_ns;
	size_t answer_bytes;
	const char *status; /* of the driver */
};

static int read_cells(struct submission *submission, sbx_error *err)
{
	json_t *cells = submission_field(submission, "cells");
	bool is_fit = json_is_array(cells);

	for (size_t i = 0; i < json_array_size(cells); i++)
		is_fit &= json_is_string(json_array_get(cells, i));
	if (!is_fit)
		return fail(err, SBX_EINVAL, "cells: must be given, as an array of strings");
	submission->cells = json_incref(cells);
	return 0;
}

static int parse(struct submission *submission, double max_seconds, sbx_error *err)
{
	const json_t *kernel = submission_field(submission, "kernel");
	const json_t *cell_timeout = submission_field(submission, "cell_timeout");

	if (kernel &&
	    !(json_is_string(kernel) && strcmp(json_string_value(kernel), "python3") == 0))
		return fail(err, SBX_EINVAL, "kernel: must be python3");
	submission->language = language_named("python");
	submission->total_seconds = DEFAULT_TOTAL_SECONDS;
	submission->cell_seconds = max_seconds;
	TRY(submission_read_seconds(&submission->total_seconds, submission, "total_timeout",
	                            max_seconds, err));
	if (cell_timeout && number_of(cell_timeout) != 0)
		TRY(submission_read_seconds(&submission->cell_seconds, submission, "cell_timeout",
		                            max_seconds, err));
	TRY(sbx_config_new(&submission->overrides, err));
	TRY(sbx_config_set(submission->overrides, "interactive", "true", err));
	TRY(sbx_config_set(submission->overrides, "enable_plotting", "true", err));
	TRY(sbx_config_set(submission->overrides, "quiet_cells", "true", err));
	return read_cells(submission, err);
}

static json_t *json_of_displays(struct notebook *notebook, const sbx_result *result)
{
	json_auto_t *displays = json_array();
	const char *display;

	for (size_t i = 0; (display = sbx_result_display(result, i)); i++) {
		notebook->answer_bytes += strlen(display);
		if (json_array_append_new(displays, notebook_bundle(display)) < 0)
			return NULL;
	}
	return json_incref(displays);
}

/* Jupyter's traceback is a list of lines. */
static json_t *json_of_error(const char *name, const char *message, const char *traceback)
{
	json_t *lines = json_array();

	for (size_t size; *traceback; traceback += size + (traceback[size] != '\0')) {
		size = strcspn(traceback, "\n");
		json_array_append_new(lines, json_of_bytes(traceback, size));
	}
	return json_pack("[{s:o, s:o, s:o}]", "ename", json_of_text(name), "evalue",
	                 json_of_text(message), "traceback", lines);
}

static json_t *json_of_errors(struct notebook *notebook, const sbx_result *result)
{
	AUTO_ARENA arena = {0};
	sbx_exception error = notebook_error(&arena, result);

	if (!error.name)
		return json_array();
	notebook->answer_bytes += strlen(error.message) + strlen(error.traceback);
	return json_of_error(error.name, error.message, error.traceback);
}

static int add_cell(struct notebook *notebook, const sbx_result *result, sbx_error *err)
{
	size_t out_bytes, error_bytes;

	sbx_result_stdout(&out_bytes, result);
	sbx_result_stderr(&error_bytes, result);
	notebook->answer_bytes += out_bytes + error_bytes;
	/* clang-format off */
	json_t *cell = json_pack("{s:o, s:o, s:o, s:o}",
		"stdout", json_of_stream(result, sbx_result_stdout),
		"stderr", json_of_stream(result, sbx_result_stderr),
		"display", json_of_displays(notebook, result),
		"error", json_of_errors(notebook, result));
	/* clang-format on */
	return json_array_append_new(notebook->cells, cell) < 0 ? fail_memory(err) : 0;
}

static double seconds_used(const struct notebook *notebook)
{
	return (double)(clock_now_ns() - notebook->start_ns) / 1e9;
}

static int run_cell(sbx_result **out, struct attempt *attempt, sbx_session *session,
                    const json_t *source, double seconds, sbx_error *err)
{
	AUTO_REQUEST request = NULL;
	char text[32];

	snprintf(text, sizeof(text), "%.9f", seconds > 1e-3 ? seconds : 1e-3);
	int code = sbx_request_new_run(&request, json_string_value(source),
	                               json_string_length(source), err);
	attempt->refused = code == SBX_ELIMIT;
	TRY(name_field(code, "cells", err));
	TRY(sbx_request_set(request, "timeout", text, err));
	TRY(drive_call(out, session, request, attempt->client_left, -1, err));
	if (sbx_result_termination(*out) == SBX_TERMINATION_CANCELLED)
		return fail(err, SBX_ECANCELLED, "the client has left");
	return 0;
}

static int run_cells(struct notebook *notebook, struct attempt *attempt, sbx_session *session,
                     sbx_error *err)
{
	const struct submission *submission = attempt->submission;

	for (size_t i = 0; i < json_array_size(submission->cells); i++) {
		double left = submission->total_seconds - seconds_used(notebook);
		bool is_last_time = left < submission->cell_seconds;
		AUTO_RESULT result = NULL;

		if (left > 0)
			TRY(run_cell(&result, attempt, session,
			             json_array_get(submission->cells, i),
			             is_last_time ? left : submission->cell_seconds, err));
		if (!result || sbx_result_termination(result) == SBX_TERMINATION_TIMEOUT) {
			notebook->status = "TimeLimitExceeded";
			buffer_printf(&attempt->message,
			              "Cell %zu was stopped at its time limit; %s raises it.",
			              i + 1, is_last_time ? "total_timeout" : "cell_timeout");
			return 0;
		}
		TRY(add_cell(notebook, result, err));
		if (notebook->answer_bytes > MAX_ANSWER_BYTES) {
			notebook->status = "Error";
			buffer_printf(&attempt->message,
			              "The cells gave more than %d MiB of output.",
			              MAX_ANSWER_BYTES >> 20);
			return 0;
		}
	}
	attempt->succeeded = true;
	return 0;
}

/* As in SandboxFusion, a cell that raises is no failure, and a failure has no cells. */
static int carry_out(struct attempt *attempt, sbx_session *session, sbx_error *err)
{
	json_auto_t *cells = json_array();
	struct notebook notebook = {cells, clock_now_ns(), .status = "Finished"};

	TRY(run_cells(&notebook, attempt, session, err));
	/* clang-format off */
	TRY(attempt_set(attempt, "driver", json_pack("{s:s, s:f, s:o, s:s, s:s}",
		"status", notebook.status,
		"execution_time", seconds_used(&notebook),
		"return_code", attempt->succeeded ? json_integer(0) : json_null(),
		"stdout", "",
		"stderr", ""), err));
	/* clang-format on */
	if (!attempt->succeeded)
		return 0;
	TRY(attempt_set(attempt, "cells", json_incref(cells), err));
	return attempt_fetch_files(attempt, session, err);
}

const struct task run_jupyter_task = {parse, "{\"driver\": null, \"cells\": [], \"files\": {}}",
                                      carry_out};
