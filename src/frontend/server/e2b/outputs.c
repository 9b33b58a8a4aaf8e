/* The lines of JSON in which /execute tells what code gave. */
#include "frontend/server/e2b/outputs.h"

#include "frontend/common/spelling.h"
#include "frontend/server/wire/notebook.h"
#include "os/clock.h"

#include <string.h>

/* The fields of E2B's results. Any other type goes into "extra". */
static const char *const formats[][2] = {
	{"text/plain", "text"},        {"text/html", "html"},
	{"text/markdown", "markdown"}, {"text/latex", "latex"},
	{"image/svg+xml", "svg"},      {"image/png", "png"},
	{"image/jpeg", "jpeg"},        {"application/pdf", "pdf"},
	{"application/json", "json"},  {"application/javascript", "javascript"},
	{"e2b/data+json", "data"}, /* from src/guest/kernel_e2b.py */
};

void e2b_add_line(struct buffer *out, json_t *line)
{
	/* Python's client also ends a line at such characters as U+2028, unless they are escaped.
	 */
	AUTO_FREE char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);

	json_decref(line);
	out->failed |= !text;
	if (text)
		buffer_add_text(out, text);
	buffer_add_text(out, "\n");
}

void e2b_add_text(struct buffer *out, const char *stream, struct bytes text)
{
	if (text.size > 0)
		e2b_add_line(out, json_pack("{s:s, s:o, s:I}", "type", stream, "text",
		                            json_of_bytes(text.data, text.size), "timestamp",
		                            (json_int_t)(clock_epoch_seconds() * 1e9)));
}

void e2b_add_error(struct buffer *out, sbx_exception error)
{
	e2b_add_line(out, json_pack("{s:s, s:o, s:o, s:o}", "type", "error", "name",
	                            json_of_text(error.name), "value", json_of_text(error.message),
	                            "traceback", json_of_text(error.traceback)));
}

/* As on E2B, the text of a string has no quotes around it. */
static void drop_quotes(json_t *result)
{
	const json_t *field = json_object_get(result, "text");
	const char *text = json_string_value(field);
	size_t size = json_string_length(field);

	if (size >= 2 && (text[0] == '\'' || text[0] == '"') && text[size - 1] == text[0])
		json_object_set_new(result, "text", json_stringn(text + 1, size - 2));
}

static json_t *json_of_display(const char *display)
{
	json_t *extra = notebook_bundle(display);
	json_t *result = json_pack("{s:s, s:b, s:o}", "type", "result", "is_main_result", false,
	                           "extra", extra);

	for (size_t i = 0; result && i < ARRAY_SIZE(formats); i++) {
		json_t *data = json_object_get(extra, formats[i][0]);

		if (data && json_object_set(result, formats[i][1], data) == 0)
			json_object_del(extra, formats[i][0]);
	}
	return result;
}

/* A cell's value is the last display with its text. The value may have been cut short. */
static void mark_value(json_t *results, const char *value)
{
	for (size_t i = json_array_size(results); value && i-- > 0;) {
		json_t *result = json_array_get(results, i);
		const char *text = json_string_value(json_object_get(result, "text"));

		if (text && strncmp(text, value, strlen(value)) == 0) {
			json_object_set_new(result, "is_main_result", json_true());
			return;
		}
	}
}

static void add_displays(struct buffer *out, const sbx_result *result)
{
	json_auto_t *results = json_array();
	const char *display;

	for (size_t i = 0; (display = sbx_result_display(result, i)); i++)
		out->failed |= json_array_append_new(results, json_of_display(display)) < 0;
	mark_value(results, sbx_result_value(result));
	for (size_t i = 0; i < json_array_size(results); i++) {
		drop_quotes(json_array_get(results, i));
		e2b_add_line(out, json_incref(json_array_get(results, i)));
	}
}

void e2b_add_result(struct buffer *out, const sbx_result *result)
{
	const sbx_error *hint = spelling_hint(&(sbx_error){0}, result);
	sbx_termination termination = sbx_result_termination(result);
	AUTO_ARENA arena = {0};
	sbx_exception error = notebook_error(&arena, result);

	if (hint)
		e2b_add_text(out, "stderr",
		             bytes_of_text(arena_printf(&arena, "%s\n",
		                                        spelled_with_flags(&arena, hint))));
	add_displays(out, result);
	if (termination == SBX_TERMINATION_COMPILE_ERROR)
		error = (sbx_exception){"CompileError", "the program did not compile",
		                        sbx_result_stderr(NULL, result)};
	if (error.name)
		e2b_add_error(out, error);
	out->failed |= arena.failed;
}
