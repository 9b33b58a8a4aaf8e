/* Rewording. The library says what happened, and then in a later clause which option mends it. */
#include "frontend/server/advice.h"

#include "frontend/common/spelling.h"

#include <string.h>

/* The end of the last clause before `at`, or NULL. */
static const char *clause_end_before(const char *text, const char *at)
{
	while (at-- > text)
		if ((at[0] == ';' || at[0] == '.') && at[1] == ' ')
			return at;
	return NULL;
}

/* True if it has left out a remedy. */
static bool add_without_options(struct buffer *out, const sbx_error *err)
{
	size_t offset;
	const char *text = err->message, *option = sbx_error_option(&offset, err, 0);
	const char *end = option ? clause_end_before(text, text + offset) : NULL;

	if (!option) {
		buffer_add_text(out, text);
	} else if (end) {
		buffer_add(out, text, (size_t)(end - text));
	} else {
		const char *rest = text + offset + strlen(option);

		buffer_printf(out, "%.*sthe server's setting%.*s", (int)offset, text,
		              (int)strcspn(rest, ";"), rest);
	}
	return end != NULL;
}

void advice_of_error(struct buffer *out, const sbx_error *err)
{
	add_without_options(out, err);
}

static void add_hint(struct buffer *out, const sbx_error *hint, bool own_memory_limit)
{
	const char *option = sbx_error_option(NULL, hint, 0);

	if (!add_without_options(out, hint) || !option)
		return;
	if (own_memory_limit &&
	    (strcmp(option, "total_memory_bytes") == 0 || strcmp(option, "data_limit_bytes") == 0))
		buffer_add_text(out, "; memory_limit_MB raises it, up to the server's own.");
	else if (strcmp(option, "max_output_bytes") == 0)
		buffer_add_text(out, "; only the server's operator can change that, with "
		                     "--max-output-bytes.");
	else
		buffer_add_text(out, "; only the server's operator can change that.");
}

void advice_of_result(struct buffer *out, const sbx_result *result, bool own_memory_limit)
{
	const sbx_result *compilation = sbx_result_compilation(result);
	sbx_error hint;

	if (compilation && sbx_result_termination(compilation) == SBX_TERMINATION_TIMEOUT)
		buffer_add_text(
			out,
			"The compiler was stopped at its time limit; compile_timeout raises it.");
	else if (sbx_result_termination(result) == SBX_TERMINATION_TIMEOUT)
		buffer_add_text(
			out, "The program was stopped at its time limit; run_timeout raises it.");
	else if (spelling_hint(&hint, result))
		add_hint(out, &hint, own_memory_limit);
}
