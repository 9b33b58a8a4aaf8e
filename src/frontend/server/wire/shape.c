/* Limits on a request's JSON. Jansson has none, and "[]," grows fortyfold when parsed. */
#include "frontend/server/wire/shape.h"

enum {
	MAX_NESTING = 16,
	MAX_VALUES = 8192,
};

int shape_check(struct bytes body, sbx_error *err)
{
	size_t values = 0;
	int depth = 0;
	bool in_string = false;

	for (size_t at = 0; at < body.size; at++) {
		char c = body.data[at];

		if (c == '"')
			in_string = !in_string;
		else if (in_string)
			at += c == '\\';
		else if (c == ']' || c == '}')
			depth -= depth > 0;
		else if ((c == '[' || c == '{') && ++depth > MAX_NESTING)
			return fail(err, SBX_ELIMIT, "body: nested deeper than %d", MAX_NESTING);
		else if ((c == ',' || c == '[' || c == '{') && ++values >= MAX_VALUES)
			return fail(err, SBX_ELIMIT, "body: more than %d values", MAX_VALUES);
	}
	return 0;
}
