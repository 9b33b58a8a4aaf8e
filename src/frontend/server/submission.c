/* Reading a client's request. Fields that we do not know are ignored, as SandboxFusion does. */
#include "frontend/server/submission.h"

#include "frontend/server/wire/base64.h"
#include "frontend/server/wire/shape.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
	MAX_FILES = 1024,
	MAX_MEMORY_MB = 1 << 24,
	DEFAULT_TIMEOUT_SECONDS = 10,
};

const char *language_named(const char *name)
{
	if (strcasecmp(name, "nodejs") == 0)
		name = "javascript";
	for (size_t i = 0; sbx_language_name(i); i++)
		if (strcasecmp(name, sbx_language_name(i)) == 0)
			return sbx_language_name(i);
	return NULL;
}

int submission_begin(struct submission *out, struct bytes body, sbx_error *err)
{
	size_t skip = byte_order_mark_size(body);
	json_error_t problem;

	TRY(shape_check(body, err));
	out->document = json_loadb(body.data + skip, body.size - skip,
	                           JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
	if (!out->document)
		return fail(err, SBX_EEMPTY, "body: not JSON in UTF-8: %s, at line %d, column %d",
		            problem.text, problem.line, problem.column);
	return json_is_object(out->document) ? 0
	                                     : fail(err, SBX_EEMPTY, "body: must be a JSON object");
}

json_t *submission_field(const struct submission *submission, const char *name)
{
	json_t *value = json_object_get(submission->document, name);

	return json_is_null(value) ? NULL : value;
}

/* NULL unless it is a string that C can hold. */
static const char *text_of(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

/* A decimal number, which may have blanks around it and '_' between digits; else NAN. */
static double number_in(const char *text)
{
	static const char blanks[] = " \t\n\v\f\r";
	AUTO_BUFFER plain = {0};
	char *end;

	text += strspn(text, blanks);
	size_t size = strspn(text, "0123456789+-.eE_");
	if (text[size + strspn(text + size, blanks)])
		return NAN;
	for (size_t i = 0; i < size; i++)
		if (text[i] != '_' || i == 0 || !isdigit(text[i - 1]) || !isdigit(text[i + 1]))
			buffer_add(&plain, &text[i], 1);
	double number = strtod(buffer_text(&plain), &end);
	return plain.size && !plain.failed && !*end ? number : NAN;
}

double number_of(const json_t *value)
{
	if (json_is_number(value))
		return json_number_value(value);
	if (json_is_boolean(value))
		return json_is_true(value);
	return text_of(value) ? number_in(text_of(value)) : NAN;
}

int name_field(int code, const char *name, sbx_error *err)
{
	if (code == 0 || code == SBX_ENOMEM)
		return code;
	sbx_error cause = *err;
	return fail(err, code == SBX_ELIMIT ? SBX_ELIMIT : SBX_EINVAL, "%s: %s", name,
	            cause.message);
}

int submission_read_language(const char **out, const json_t *object, sbx_error *err)
{
	const char *name = text_of(json_object_get(object, "language"));

	*out = name ? language_named(name) : NULL;
	if (*out)
		return 0;
	error_format(err, SBX_EINVAL, 0, "language: must be one of nodejs");
	for (size_t i = 0; sbx_language_name(i); i++)
		error_append(err, ", %s", sbx_language_name(i));
	if (name)
		error_append(err, "; not '%.64s'", name);
	return SBX_EINVAL;
}

int submission_read_code(struct submission *submission,
                         int (*make)(sbx_request **, const char *, size_t, sbx_error *),
                         sbx_error *err)
{
	const json_t *code = submission_field(submission, "code");

	if (!json_is_string(code))
		return fail(err, SBX_EINVAL, "code: must be given, as a string");
	return name_field(
		make(&submission->run, json_string_value(code), json_string_length(code), err),
		"code", err);
}

int submission_read_seconds(double *seconds, const struct submission *submission, const char *name,
                            double max_seconds, sbx_error *err)
{
	const json_t *value = submission_field(submission, name);

	*seconds = value ? number_of(value) : max_seconds < *seconds ? max_seconds : *seconds;
	if (isnan(*seconds) || *seconds <= 0 || *seconds > max_seconds)
		return fail(err, SBX_EINVAL,
		            "%s: must be a number of seconds above 0 and at most %g (the server's "
		            "--max-timeout)",
		            name, max_seconds);
	return 0;
}

int submission_read_timeout(double *out, struct submission *submission, const char *name,
                            const char *option, double max_seconds, sbx_error *err)
{
	char text[32];

	*out = DEFAULT_TIMEOUT_SECONDS;
	TRY(submission_read_seconds(out, submission, name, max_seconds, err));
	snprintf(text, sizeof(text), "%.9g", *out);
	return name_field(sbx_request_set(submission->run, option, text, err), name, err);
}

static int read_memory_limit(struct submission *submission, sbx_error *err)
{
	const json_t *value = submission_field(submission, "memory_limit_MB");
	double megabytes = value ? number_of(value) : -1;

	if (megabytes == -1)
		return 0;
	if (isnan(megabytes) || megabytes < 1 || megabytes > MAX_MEMORY_MB ||
	    megabytes != (double)(uint64_t)megabytes)
		return fail(err, SBX_EINVAL,
		            "memory_limit_MB: must be a whole number from 1 to %d, or -1 for none",
		            MAX_MEMORY_MB);
	submission->memory_bytes = (uint64_t)megabytes << 20;
	return 0;
}

/* The library decides what lies within the workspace. This refuses early what never does. */
static int check_path(const char *name, const char *path, sbx_error *err)
{
	if (!path || !*path || strlen(path) >= PATH_MAX)
		return fail(err, SBX_EINVAL, "%s: a path must be a string of 1 to %d bytes, no NUL",
		            name, PATH_MAX - 1);
	for (const char *part = path; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");

		if (length == 2 && strncmp(part, "..", 2) == 0)
			return fail(err, SBX_EINVAL, "%s: '%.256s' must not contain '..'", name,
			            path);
		part += length;
	}
	return 0;
}

static int read_upload(struct submission *submission, const char *path, const json_t *content,
                       sbx_error *err)
{
	TRY(check_path("files", path, err));
	if (json_is_null(content))
		return 0;
	struct upload *upload =
		ARENA_PUSH(&submission->arena, submission->uploads, submission->upload_count);
	if (!upload)
		return fail_memory(err);
	upload->path = arena_text(&submission->arena, path);
	if (!json_is_string(content) || !base64_decode(&upload->content, json_string_value(content),
	                                               json_string_length(content)))
		return fail(err, SBX_EINVAL, "files: the content of '%.256s' is not base64", path);
	return upload->content.failed ? fail_memory(err) : 0;
}

static int read_uploads(struct submission *submission, sbx_error *err)
{
	json_t *files = submission_field(submission, "files");
	const char *path;
	json_t *content;

	if (files && !json_is_object(files))
		return fail(err, SBX_EINVAL,
		            "files: must be an object of paths and base64 strings");
	if (json_object_size(files) > MAX_FILES)
		return fail(err, SBX_ELIMIT, "files: more than %d", MAX_FILES);
	json_object_foreach(files, path, content)
	{
		TRY(read_upload(submission, path, content, err));
	}
	return 0;
}

static int read_fetch_paths(struct submission *submission, sbx_error *err)
{
	const json_t *paths = submission_field(submission, "fetch_files");

	if (paths && !json_is_array(paths))
		return fail(err, SBX_EINVAL, "fetch_files: must be an array of paths");
	if (json_array_size(paths) > MAX_FILES)
		return fail(err, SBX_ELIMIT, "fetch_files: more than %d", MAX_FILES);
	for (size_t i = 0; i < json_array_size(paths); i++) {
		const char *path = text_of(json_array_get(paths, i));

		TRY(check_path("fetch_files", path, err));
		if (!strings_has(&submission->fetch_paths, path))
			strings_add(&submission->arena, &submission->fetch_paths,
			            arena_text(&submission->arena, path));
	}
	return submission->arena.failed ? fail_memory(err) : 0;
}

int submission_finish(struct submission *out, sbx_error *err)
{
	TRY(read_memory_limit(out, err));
	TRY(read_uploads(out, err));
	TRY(read_fetch_paths(out, err));
	json_decref(out->document);
	out->document = NULL;
	return 0;
}

void submission_free(struct submission *submission)
{
	for (size_t i = 0; i < submission->upload_count; i++)
		buffer_free(&submission->uploads[i].content);
	arena_free(&submission->arena);
	sbx_request_free(submission->run);
	sbx_config_free(submission->overrides);
	json_decref(submission->compiled_code);
	json_decref(submission->cells);
	json_decref(submission->document);
}
