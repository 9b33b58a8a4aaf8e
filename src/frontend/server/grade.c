/* POST /grade. */
#include "frontend/common/drive.h"
#include "frontend/common/grading.h"
#include "frontend/server/attempt.h"
#include "frontend/server/wire/base64.h"

#include <stdio.h>

static int read_cases(struct submission *submission, sbx_error *err)
{
	const json_t *cases = submission_field(submission, "cases");
	char name[32];

	if (cases && !json_is_array(cases))
		return fail(err, SBX_EINVAL, "cases: must be an array of objects");
	for (size_t i = 0; i < json_array_size(cases); i++) {
		snprintf(name, sizeof(name), "cases[%zu]", i);
		TRY(name_field(grading_add_case(submission->run, json_array_get(cases, i), err),
		               name, err));
	}
	return 0;
}

static int read_tests(struct submission *submission, sbx_error *err)
{
	const json_t *tests = submission_field(submission, "tests");
	size_t count = json_is_array(tests) ? json_array_size(tests) : tests != NULL;

	for (size_t i = 0; i < count; i++) {
		const json_t *source = json_is_array(tests) ? json_array_get(tests, i) : tests;

		if (!json_is_string(source))
			return fail(err, SBX_EINVAL,
			            "tests: must be a string, or an array of them");
		TRY(name_field(sbx_request_add_tests(submission->run, json_string_value(source),
		                                     json_string_length(source), err),
		               "tests", err));
	}
	return 0;
}

static int read_judge_file(sbx_request *request, const char *role, const char *path,
                           const json_t *encoded, sbx_error *err)
{
	AUTO_BUFFER content = {0};

	if (!json_is_string(encoded) ||
	    !base64_decode(&content, json_string_value(encoded), json_string_length(encoded)))
		return fail(err, SBX_EINVAL, "files: the content of '%.256s' is not base64", path);
	if (content.failed)
		return fail_memory(err);
	return sbx_request_add_judge_file(request, role, path, buffer_text(&content), content.size,
	                                  err);
}

static int read_judge(struct submission *submission, const char *role, sbx_error *err)
{
	const json_t *judge = submission_field(submission, role);
	const json_t *code = json_object_get(judge, "code");
	json_t *files = json_object_get(judge, "files"), *encoded;
	const char *language = "python", *path;

	if (!judge)
		return 0;
	if (!json_is_string(code) || (files && !json_is_null(files) && !json_is_object(files)))
		return fail(
			err, SBX_EINVAL,
			"must be an object with code, and perhaps language and an object of files");
	if (json_object_get(judge, "lang"))
		return fail(err, SBX_EINVAL, "its language is named \"language\"");
	if (json_object_get(judge, "language"))
		TRY(submission_read_language(&language, judge, err));
	TRY(sbx_request_set_judge(submission->run, role, language, json_string_value(code),
	                          json_string_length(code), err));
	json_object_foreach(files, path, encoded)
	{
		TRY(read_judge_file(submission->run, role, path, encoded, err));
	}
	return 0;
}

/* The library judges what the value says. */
static int read_option(struct submission *submission, const char *name, sbx_error *err)
{
	const json_t *value = submission_field(submission, name);
	AUTO_FREE char *text = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;

	if (!value)
		return 0;
	return name_field(sbx_request_set(submission->run, name,
	                                  json_is_string(value) ? json_string_value(value) : text,
	                                  err),
	                  name, err);
}

static int parse(struct submission *submission, double max_seconds, sbx_error *err)
{
	const char *timeout = submission_field(submission, "timeout") ? "timeout" : "run_timeout";
	double seconds;

	TRY(submission_read_code(submission, sbx_request_new_grade, err));
	TRY(submission_read_language(&submission->language, submission->document, err));
	TRY(submission_read_timeout(&seconds, submission, timeout, "timeout", max_seconds, err));
	TRY(submission_read_timeout(&seconds, submission, "compile_timeout", "compile_timeout",
	                            max_seconds, err));
	TRY(read_option(submission, "cpu_time_limit", err));
	TRY(read_option(submission, "compare", err));
	TRY(read_option(submission, "stop_on_failure", err));
	TRY(name_field(read_judge(submission, "checker", err), "checker", err));
	TRY(name_field(read_judge(submission, "interactor", err), "interactor", err));
	TRY(read_cases(submission, err));
	return read_tests(submission, err);
}

static int carry_out(struct attempt *attempt, sbx_session *session, sbx_error *err)
{
	int code = drive_call(&attempt->result, session, attempt->submission->run,
	                      attempt->client_left, -1, err);

	attempt->refused = code == SBX_EINVAL;
	TRY(code);
	json_auto_t *report = json_of_report(attempt->result, json_of_stage);
	attempt->succeeded = json_is_true(json_object_get(report, "passed"));
	return json_object_update(attempt->fields, report) < 0 ? fail_memory(err) : 0;
}

const struct task grade_task = {parse, "{\"passed\": false, \"score\": null, \"cases\": []}",
                                carry_out};
