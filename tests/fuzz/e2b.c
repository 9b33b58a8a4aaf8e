/* The decoders of E2B's routes. The first byte chooses one, and the rest is what a client sent. */
#include "fuzz.h"

#include "frontend/common/json.h"
#include "frontend/server/e2b/envelope.h"
#include "frontend/server/e2b/query.h"
#include "frontend/server/e2b/settings.h"
#include "frontend/server/e2b/upload.h"
#include "frontend/server/wire/base64.h"

#include <string.h>

enum {
	MAX_UNPACKED_BYTES = 300000
};

/* The real one spells flags, for which it needs the whole library. */
json_t *json_of_message(const sbx_error *err)
{
	return json_of_text(err->message);
}

/* Whatever was wrong is the client's fault, and can be told to it. */
static bool succeeded(int code, const sbx_error *err)
{
	AUTO_BUFFER end = {0};

	if (code >= 0)
		return true;
	REQUIRE(e2b_status_of(err) != E2B_INTERNAL);
	e2b_envelope_add_end(&end, err);
	REQUIRE(!end.failed);
	return false;
}

static void try_stream(struct bytes input, const char *text)
{
	const char *end = input.data + input.size;
	sbx_error err;

	(void)text;
	for (bool goes_on = true; goes_on;) {
		json_auto_t *message = NULL;

		goes_on = succeeded(e2b_envelope_take(&message, &input, &err), &err) && message;
		REQUIRE(input.data + input.size == end && input.data <= end);
	}
}

static void try_settings(struct bytes input, const char *text)
{
	json_auto_t *body = NULL;
	struct e2b_settings settings;
	uint64_t seconds;
	sbx_error err;

	(void)text;
	if (!succeeded(e2b_parse_object(&body, input, &err), &err))
		return;
	if (succeeded(e2b_read_timeout(&seconds, body, &err), &err))
		REQUIRE(seconds <= INT32_MAX);
	if (succeeded(e2b_settings_read(&settings, body, &err), &err))
		REQUIRE(*settings.template &&
		        (settings.is_offline ||
		         !json_is_false(e2b_field(body, "allow_internet_access"))));
}

/* Up to a NUL, it is the Content-Type. */
static void try_form(struct bytes input, const char *text)
{
	size_t skipped = strlen(text) < input.size ? strlen(text) + 1 : input.size;
	struct bytes body = {input.data + skipped, input.size - skipped};
	AUTO_ARENA arena = {0};
	struct e2b_files files;
	sbx_error err;

	if (!succeeded(e2b_read_form(&files, &arena, text, body, &err), &err))
		return;
	for (size_t i = 0; i < files.count; i++) {
		struct bytes content = files.items[i].content;

		REQUIRE(content.data >= body.data &&
		        content.data + content.size <= body.data + body.size);
		REQUIRE(strlen(files.items[i].path) < body.size);
	}
}

static void try_gzip(struct bytes input, const char *text)
{
	AUTO_BUFFER unpacked = {0};
	sbx_error err;

	(void)text;
	if (succeeded(e2b_gunzip(&unpacked, input, MAX_UNPACKED_BYTES, &err), &err))
		REQUIRE(unpacked.size <= MAX_UNPACKED_BYTES);
}

static void try_query(struct bytes input, const char *text)
{
	json_auto_t *pairs = NULL;
	AUTO_BUFFER decoded = {0};
	int64_t epoch_ms, again_ms;
	sbx_error err;

	base64_decode(&decoded, input.data, input.size);
	succeeded(e2b_parse_pairs(&pairs, text, &err), &err);
	if (!succeeded(e2b_parse_time(&epoch_ms, "time", text, &err), &err))
		return;
	json_auto_t *shown = e2b_json_of_time(epoch_ms);
	REQUIRE(e2b_parse_time(&again_ms, "time", json_string_value(shown), &err) == 0);
	REQUIRE(again_ms == epoch_ms || again_ms == 0 || *json_string_value(shown) == '9');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const decoders[])(struct bytes, const char *) = {
		try_stream, try_settings, try_form, try_gzip, try_query};
	AUTO_ARENA arena = {0};

	if (size == 0)
		return 0;
	struct bytes input = {(const char *)data + 1, size - 1};
	decoders[data[0] % ARRAY_SIZE(decoders)](input, arena_copy(&arena, input.data, input.size));
	return 0;
}
