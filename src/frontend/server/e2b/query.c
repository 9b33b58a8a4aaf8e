/* The values in the query of a listing. */
#include "frontend/server/e2b/query.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *decode(struct arena *arena, struct bytes text)
{
	char *plain = arena_alloc(arena, text.size + 1), *out = plain;

	for (size_t i = 0; plain && i < text.size; i++) {
		const char *at = text.data + i;
		bool is_escape = *at == '%' && i + 2 < text.size &&
		                 isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);

		*out++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
		i += is_escape ? 2 : 0;
	}
	return plain ? plain : "";
}

static const char *decode_twice(struct arena *arena, const char *start, const char *end)
{
	return decode(arena,
	              bytes_of_text(decode(arena, (struct bytes){start, (size_t)(end - start)})));
}

int e2b_parse_pairs(json_t **out, const char *text, sbx_error *err)
{
	json_auto_t *pairs = json_object();
	AUTO_ARENA arena = {0};

	while (*text) {
		const char *end = strchrnul(text, '&');
		const char *equals = memchr(text, '=', (size_t)(end - text));

		if (!equals ||
		    json_object_set_new(pairs, decode_twice(&arena, text, equals),
		                        json_string(decode_twice(&arena, equals + 1, end))) < 0)
			return fail(err, E2B_BAD_REQUEST,
			            "metadata: must be KEY=VALUE&..., in UTF-8");
		text = end + (*end != '\0');
	}
	if (!pairs || arena.failed)
		return fail_memory(err);
	*out = json_incref(pairs);
	return 0;
}

int e2b_parse_time(int64_t *epoch_ms, const char *name, const char *text, sbx_error *err)
{
	struct tm time = {0}, zone = {0};
	const char *at = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
	int64_t ms = 0;

	if (at && *at == '.')
		for (int64_t unit = 100; isdigit((unsigned char)*++at); unit /= 10)
			ms += unit * (*at - '0');
	at = at ? strptime(at, "%z", &zone) : NULL;
	if (!at || *at)
		return fail(err, E2B_BAD_REQUEST, "%s: must be a time such as 2030-01-31T12:00:00Z",
		            name);
	*epoch_ms = ((int64_t)timegm(&time) - zone.tm_gmtoff) * 1000 + ms;
	return 0;
}

json_t *e2b_json_of_time(int64_t epoch_ms)
{
	/* The SDKs take years of four digits, and a file can claim any. */
	const int64_t latest_ms = INT64_C(253402300799999);
	int64_t ms = epoch_ms < 0 ? 0 : epoch_ms > latest_ms ? latest_ms : epoch_ms;
	struct tm time;
	char text[32];

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){ms / 1000}, &time));
	return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}
