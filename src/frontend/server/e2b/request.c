/* What the handlers of requests have in common. */
#include "frontend/server/e2b/request.h"

#include "base/path.h"
#include "frontend/common/drive.h"
#include "frontend/common/json.h"

const char *e2b_header(const struct e2b_request *request, const char *name)
{
	return request->caller.header(request->caller.connection, name);
}

const char *e2b_query(const struct e2b_request *request, const char *name)
{
	return request->caller.query(request->caller.connection, name);
}

struct awaited e2b_caller_left(const struct e2b_request *request)
{
	return (struct awaited){request->caller.fd, WAIT_HANG_UP};
}

const char *e2b_resolve(struct e2b_request *request, const char *path)
{
	if (path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
		path = arena_printf(&request->arena, ".%s", path + 1);
	return path_normalize(&request->arena, request->e2b->launcher.workdir, path);
}

int e2b_call(sbx_result **out, const struct e2b_request *request, const sbx_request *call,
             sbx_error *err)
{
	if (request->arena.failed)
		return fail_memory(err);
	return drive_call(out, request->sandbox->session, call, e2b_caller_left(request), -1, err);
}

int e2b_call_on_path(sbx_result **out, const struct e2b_request *request, sbx_request *call,
                     sbx_error *err)
{
	TRY(sbx_request_set(call, "beside", "true", err));
	return e2b_call(out, request, call, err);
}

int e2b_put_variables(sbx_request *call, const json_t *object, const char *name, sbx_error *err)
{
	json_t *variables = NULL, *value;
	const char *key;

	TRY(e2b_read_map(&variables, object, name, err));
	json_object_foreach(variables, key, value)
	{
		TRY(sbx_request_put_env(call, key, json_string_value(value), err));
	}
	return 0;
}

int e2b_reply_json(struct e2b_request *request, unsigned status, json_t *json, sbx_error *err)
{
	AUTO_FREE char *text = json_dumps(json, JSON_FORMAT);

	json_decref(json);
	request->reply.status = status;
	request->reply.type = "application/json";
	if (text)
		buffer_add_text(&request->reply.body, text);
	return text && !request->arena.failed ? 0 : fail_memory(err);
}

int e2b_reply_nothing(struct e2b_request *request)
{
	request->reply.status = 204;
	return 0;
}

void e2b_reply_stream(struct e2b_request *request, const char *type, struct e2b_stream *stream)
{
	request->reply.status = 200;
	request->reply.type = type;
	request->reply.stream = stream;
}
