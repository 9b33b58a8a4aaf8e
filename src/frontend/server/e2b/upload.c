/* The encodings in which files arrive. */
#include "frontend/server/e2b/upload.h"

#include <string.h>
#include <strings.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
	MAX_FILES = 10000,
	MAX_HEADER_BYTES = 16 << 10, /* of one part */
	CHUNK_BYTES = 256 << 10,
	GZIP_FORMAT = MAX_WBITS + 16,
};

/* Takes `text` off the start of `rest`, if it is there. */
static bool take(struct bytes *rest, const char *text)
{
	size_t size = strlen(text);

	if (rest->size < size || memcmp(rest->data, text, size) != 0)
		return false;
	*rest = (struct bytes){rest->data + size, rest->size - size};
	return true;
}

/* Takes what stands before `mark` off `rest`, and the mark too. */
static bool take_until(struct bytes *out, struct bytes *rest, const char *mark)
{
	const char *found = memmem(rest->data, rest->size, mark, strlen(mark));

	if (!found)
		return false;
	*out = (struct bytes){rest->data, (size_t)(found - rest->data)};
	*rest = (struct bytes){found, rest->size - out->size};
	return take(rest, mark);
}

/* Clients escape these, and nothing else. */
static char take_character(struct bytes *rest)
{
	static const char *const escapes[][2] = {
		{"\\\\", "\\"}, {"\\\"", "\""}, {"%22", "\""}, {"%0A", "\n"}, {"%0D", "\r"}};

	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++)
		if (take(rest, escapes[i][0]))
			return *escapes[i][1];
	rest->size--;
	return *rest->data++;
}

static const char *file_name_in(struct arena *arena, struct bytes headers)
{
	static const char mark[] = "filename=\"";
	const char *found = strcasestr(arena_copy(arena, headers.data, headers.size), mark);
	struct bytes rest = bytes_of_text(found ? found + strlen(mark) : "");
	char *name = arena_alloc(arena, rest.size + 1);

	for (char *at = name; name && rest.size > 0 && *rest.data != '"'; at++)
		*at = take_character(&rest);
	return name && rest.size > 0 ? name : "";
}

/* With the line break that comes before each but the first. NULL if there is none. */
static const char *delimiter_of(struct arena *arena, const char *content_type)
{
	static const char mark[] = "boundary=";
	const char *boundary = strcasestr(content_type, mark);

	if (!boundary)
		return NULL;
	boundary += strlen(mark);
	bool is_quoted = *boundary == '"';
	int size = (int)strcspn(boundary + is_quoted, is_quoted ? "\"" : "; \t");
	return size ? arena_printf(arena, "\r\n--%.*s", size, boundary + is_quoted) : NULL;
}

static int take_part(struct e2b_files *files, struct arena *arena, struct bytes *rest,
                     const char *delimiter, sbx_error *err)
{
	struct bytes part, headers;

	if (files->count == MAX_FILES)
		return fail(err, E2B_TOO_LARGE, "body: one request can have %d files", MAX_FILES);
	if (!take_until(&part, rest, delimiter) || !take_until(&headers, &part, "\r\n\r\n") ||
	    headers.size > MAX_HEADER_BYTES)
		return fail(err, E2B_BAD_REQUEST,
		            "body: a part of the form is damaged or cut short");
	struct e2b_file *file = ARENA_PUSH(arena, files->items, files->count);
	if (file)
		*file = (struct e2b_file){file_name_in(arena, headers), part};
	return arena->failed ? fail_memory(err) : 0;
}

int e2b_read_form(struct e2b_files *out, struct arena *arena, const char *content_type,
                  struct bytes body, sbx_error *err)
{
	const char *delimiter = delimiter_of(arena, content_type);
	struct bytes preamble;

	*out = (struct e2b_files){0};
	if (arena->failed)
		return fail_memory(err);
	if (!delimiter || !take_until(&preamble, &body, delimiter + strlen("\r\n")))
		return fail(err, E2B_BAD_REQUEST, "body: the form lacks its boundary");
	while (!take(&body, "--"))
		TRY(take_part(out, arena, &body, delimiter, err));
	return 0;
}

int e2b_gunzip(struct buffer *out, struct bytes packed, size_t max_bytes, sbx_error *err)
{
	z_stream stream = {.next_in = (const Bytef *)packed.data,
	                   .avail_in = (uInt)MIN(packed.size, UINT32_MAX)};
	int state = inflateInit2(&stream, GZIP_FORMAT);

	while (state == Z_OK && out->size <= max_bytes) {
		stream.next_out = (Bytef *)buffer_reserve(out, CHUNK_BYTES);
		if (!stream.next_out)
			break;
		stream.avail_out = CHUNK_BYTES;
		state = inflate(&stream, Z_NO_FLUSH);
		buffer_commit(out, CHUNK_BYTES - stream.avail_out);
	}
	inflateEnd(&stream);
	if (out->failed)
		return fail_memory(err);
	if (out->size > max_bytes)
		return fail(err, E2B_TOO_LARGE,
		            "body: unpacks to more than %zu bytes (the server's --max-body-bytes)",
		            max_bytes);
	return state == Z_STREAM_END && stream.total_in == packed.size
	               ? 0
	               : fail(err, E2B_BAD_REQUEST, "body: must be one whole gzip stream");
}
