/* Carries E2B's API over libmicrohttpd. A streamed reply waits on its connection's own thread. */
#include "frontend/server/http_e2b.h"

#include "frontend/server/e2b/reply.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	BLOCK_BYTES = 64 << 10
};

struct e2b_exchange {
	struct e2b_request request;
	size_t sent_bytes; /* of what a streamed reply's body holds */
	bool is_all_there;
};

static const char *look_up_header(void *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A value with a NUL in it would pass for its first part, so it counts as empty. */
static const char *look_up_query(void *connection, const char *name)
{
	const char *value = NULL;
	size_t size = 0;

	MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), &value,
	                              &size);
	return value && strlen(value) != size ? "" : value;
}

bool http_e2b_begin(struct exchange *exchange, const char *method, const char *path)
{
	exchange->e2b = calloc(1, sizeof(*exchange->e2b));
	if (!exchange->e2b)
		return false;
	exchange->e2b->request = (struct e2b_request){
		.e2b = exchange->server->e2b,
		.caller = {method, path, socket_of(exchange->connection), exchange->connection,
	                   look_up_header, look_up_query},
	};
	return true;
}

static void note(struct exchange *exchange, int code)
{
	if (code < 0)
		exchange->refusal = (unsigned)-e2b_status_of(&exchange->err);
}

static struct bytes body_of(const struct exchange *exchange)
{
	return (struct bytes){buffer_text(&exchange->body), exchange->body.size};
}

void http_e2b_admit(struct exchange *exchange)
{
	struct e2b_request *request = &exchange->e2b->request;

	note(exchange, e2b_admit(request, &exchange->err));
	/* Input for a command comes for as long as that runs. */
	if (!exchange->refusal && request->route->body == BODY_MESSAGES)
		exchange_set_phase(exchange, PHASE_SERVED);
}

void http_e2b_hear(struct exchange *exchange)
{
	struct bytes rest = body_of(exchange);

	note(exchange, e2b_hear(&exchange->e2b->request, &rest, &exchange->err));
	exchange_drop_body(exchange, exchange->body.size - (exchange->refusal ? 0 : rest.size));
}

static ssize_t read_stream(void *context, uint64_t position, char *room, size_t room_bytes)
{
	struct e2b_exchange *exchange = context;
	struct e2b_reply *reply = &exchange->request.reply;

	(void)position;
	while (exchange->sent_bytes == reply->body.size) {
		if (exchange->is_all_there)
			return MHD_CONTENT_READER_END_OF_STREAM;
		buffer_free(&reply->body);
		exchange->sent_bytes = 0;
		int more = reply->stream->next(reply->stream, &reply->body,
		                               e2b_caller_left(&exchange->request));
		if (more < 0 || reply->body.failed)
			return MHD_CONTENT_READER_END_WITH_ERROR;
		exchange->is_all_there = !more;
	}
	size_t size = MIN(room_bytes, reply->body.size - exchange->sent_bytes);
	memcpy(room, reply->body.data + exchange->sent_bytes, size);
	exchange->sent_bytes += size;
	return (ssize_t)size;
}

static struct MHD_Response *response_of(struct e2b_exchange *exchange)
{
	const struct e2b_reply *reply = &exchange->request.reply;

	if (reply->body.failed)
		return NULL;
	if (reply->stream)
		return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream,
		                                         exchange, NULL);
	return MHD_create_response_from_buffer(reply->body.size, reply->body.data,
	                                       MHD_RESPMEM_PERSISTENT);
}

enum MHD_Result http_e2b_respond(struct exchange *exchange)
{
	struct e2b_request *request = &exchange->e2b->request;
	const struct e2b_reply *reply = &request->reply;

	exchange_set_phase(exchange, PHASE_SERVED);
	if (!exchange->refusal)
		note(exchange, e2b_answer(request, body_of(exchange), &exchange->err));
	if (exchange->refusal) {
		exchange->err.code = -(int)exchange->refusal;
		e2b_refuse(request, &exchange->err);
	}
	/* A stream keeps what was made of the body, so that goes on counting as held. */
	if (!reply->stream) {
		exchange_drop_body(exchange, exchange->body.size);
		exchange_set_phase(exchange, PHASE_TRANSFER);
	}
	struct MHD_Response *response = response_of(exchange->e2b);
	if (!response)
		return MHD_NO;
	if (reply->type)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->type);
	if (reply->next_page)
		MHD_add_response_header(response, "X-Next-Token", reply->next_page);
	return exchange_send(exchange, reply->status, response);
}

void http_e2b_end(struct exchange *exchange)
{
	if (exchange->e2b)
		e2b_request_end(&exchange->e2b->request);
	free(exchange->e2b);
}
