/* The Connect protocol's streams. */
#include "frontend/server/e2b/envelope.h"

#include "frontend/common/json.h"

#include <arpa/inet.h>
#include <string.h>

enum {
	HEAD_BYTES = 5,
	FLAG_END = 2
};

int e2b_envelope_take(json_t **out, struct bytes *stream, sbx_error *err)
{
	uint32_t size;

	*out = NULL;
	if (stream->size < HEAD_BYTES)
		return 0;
	if (stream->data[0] != 0)
		return fail(err, E2B_BAD_REQUEST,
		            "stream: a message must have no flags, and not be compressed");
	memcpy(&size, stream->data + 1, sizeof(size));
	size = ntohl(size);
	if (size > stream->size - HEAD_BYTES)
		return 0;
	TRY(e2b_parse_object(out, (struct bytes){stream->data + HEAD_BYTES, size}, err));
	stream->data += HEAD_BYTES + (size_t)size;
	stream->size -= HEAD_BYTES + (size_t)size;
	return 0;
}

static void add(struct buffer *stream, char flags, json_t *message)
{
	AUTO_FREE char *text = json_dumps(message, JSON_FORMAT);

	json_decref(message);
	stream->failed |= !text;
	if (!text)
		return;
	buffer_add(stream, &flags, 1);
	buffer_add(stream, &(uint32_t){htonl((uint32_t)strlen(text))}, sizeof(uint32_t));
	buffer_add_text(stream, text);
}

void e2b_envelope_add(struct buffer *stream, json_t *message)
{
	add(stream, 0, message);
}

void e2b_envelope_add_end(struct buffer *stream, const sbx_error *failure)
{
	add(stream, FLAG_END,
	    failure ? json_pack("{s:o}", "error", e2b_json_of_failure(failure)) : json_object());
}

json_t *e2b_json_of_failure(const sbx_error *failure)
{
	return json_pack("{s:s, s:o}", "code", e2b_status_name(e2b_status_of(failure)), "message",
	                 json_of_message(failure));
}
