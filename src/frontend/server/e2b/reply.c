/* From the body of a request that was admitted, to its reply. */
#include "frontend/server/e2b/reply.h"

#include "frontend/common/json.h"
#include "frontend/server/e2b/envelope.h"
#include "frontend/server/wire/access.h"

#include <string.h>

enum {
	MAX_SETTINGS_BYTES = 1 << 20, /* a sandbox keeps them for its life */
	MAX_COMMAND_BYTES = 4 << 20,  /* and so does a process */
};

/* Whatever a call says when its sandbox ends under it, that end is the cause. */
static int handle(struct e2b_request *request, sbx_error *err)
{
	int code = request->route->handler(request, err);

	if (code < 0 && request->sandbox && request->sandbox->has_ended)
		return e2b_fail_missing(request, err);
	return code;
}

int e2b_hear(struct e2b_request *request, struct bytes *body, sbx_error *err)
{
	while (request->route->body == BODY_MESSAGES) {
		json_decref(request->json);
		TRY(e2b_envelope_take(&request->json, body, err));
		if (!request->json)
			break;
		TRY(handle(request, err));
	}
	return 0;
}

static int fail_cut_short(sbx_error *err)
{
	return fail(err, E2B_BAD_REQUEST,
	            "stream: a message is cut short, or there is one too many");
}

static int read_body(struct e2b_request *request, struct bytes body, sbx_error *err)
{
	request->body = body;
	if (request->route->access != SANDBOX_TOKEN && body.size > MAX_SETTINGS_BYTES)
		return fail(err, E2B_TOO_LARGE, "body: larger than 1 MiB");
	if (request->route->body == BODY_JSON)
		return e2b_parse_object(&request->json, body, err);
	if (request->route->body != BODY_MESSAGE)
		return 0;
	if (body.size > MAX_COMMAND_BYTES)
		return fail(err, E2B_TOO_LARGE, "body: larger than 4 MiB");
	TRY(e2b_envelope_take(&request->json, &body, err));
	return request->json && body.size == 0 ? 0 : fail_cut_short(err);
}

static void reply_end_of_stream(struct e2b_reply *reply, const sbx_error *failure)
{
	reply->status = 200;
	reply->type = E2B_STREAM_TYPE;
	e2b_envelope_add_end(&reply->body, failure);
}

int e2b_answer(struct e2b_request *request, struct bytes body, sbx_error *err)
{
	if (request->route->body != BODY_MESSAGES) {
		TRY(read_body(request, body, err));
		return handle(request, err);
	}
	if (body.size > 0)
		return fail_cut_short(err);
	e2b_envelope_add(&request->reply.body, json_object());
	reply_end_of_stream(&request->reply, NULL);
	return 0;
}

static void drop_reply(struct e2b_reply *reply)
{
	if (reply->stream)
		reply->stream->free(reply->stream);
	buffer_free(&reply->body);
	*reply = (struct e2b_reply){0};
}

static bool is_connect_call(const char *path)
{
	return strncmp(path, "/process.", strlen("/process.")) == 0 ||
	       strncmp(path, "/filesystem.", strlen("/filesystem.")) == 0;
}

void e2b_refuse(struct e2b_request *request, const sbx_error *err)
{
	int status = -e2b_status_of(err);

	drop_reply(&request->reply);
	if (!is_connect_call(request->caller.path))
		e2b_reply_json(
			request, (unsigned)status,
			json_pack("{s:i, s:o}", "code", status, "message", json_of_message(err)),
			NULL);
	else if (status != -E2B_FORBIDDEN &&
	         access_has_type(e2b_header(request, "Content-Type"), E2B_STREAM_TYPE))
		reply_end_of_stream(&request->reply, err);
	else
		e2b_reply_json(request, (unsigned)status, e2b_json_of_failure(err), NULL);
}

void e2b_request_end(struct e2b_request *request)
{
	drop_reply(&request->reply);
	json_decref(request->json);
	json_decref(request->receiver);
	e2b_sandbox_release(&request->sandbox);
	arena_free(&request->arena);
}
