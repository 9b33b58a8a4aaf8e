/* One request and its reply, whatever carries them. */
#pragma once

#include "base/buffer.h"
#include "frontend/server/e2b/service.h"

enum {
	E2B_KEEPALIVE_MS = 30000 /* a silent stream says something this often */
};

/* The lookups give NULL for what is absent. All lives as long as the request. */
struct e2b_caller {
	const char *method, *path;
	int fd;
	void *connection;
	const char *(*header)(void *connection, const char *name);
	const char *(*query)(void *connection, const char *name);
};

/* The source of a reply that is sent as it comes. It is the start of a larger struct. */
struct e2b_stream {
	/* Waits for something to add to `out`. 1 if more follows, 0 at the end, or -1 to break off.
	 */
	int (*next)(struct e2b_stream *stream, struct buffer *out, struct awaited caller_left);
	void (*free)(struct e2b_stream *stream);
};

struct e2b_reply {
	unsigned status;
	const char *type;
	const char *next_page; /* for X-Next-Token, or NULL */
	struct buffer body;
	struct e2b_stream *stream; /* for the rest of the body, or NULL */
};

struct e2b_request {
	struct e2b *e2b;
	struct e2b_caller caller;
	struct arena arena;
	const struct e2b_route *route;
	const char *name;            /* what stands for the route's "*" */
	struct e2b_sandbox *sandbox; /* that the path or the headers name, or NULL */
	struct bytes body;
	json_t *json;     /* the body or its latest message, unless the route takes bytes */
	json_t *receiver; /* of a stream of input: the message that names the process */
	struct e2b_reply reply;
};

const char *e2b_header(const struct e2b_request *request, const char *name);
const char *e2b_query(const struct e2b_request *request, const char *name);
struct awaited e2b_caller_left(const struct e2b_request *request);
/* Absolute, as the sandbox sees it. */
const char *e2b_resolve(struct e2b_request *request, const char *path);

/* Calls the sandbox's session, and gives up if the caller leaves. `out` may be NULL. */
int e2b_call(sbx_result **out, const struct e2b_request *request, const sbx_request *call,
             sbx_error *err);
/* The same for a call on a path, which need not wait for a cell. */
int e2b_call_on_path(sbx_result **out, const struct e2b_request *request, sbx_request *call,
                     sbx_error *err);
/* Gives a command or a cell the variables of a field. */
int e2b_put_variables(sbx_request *call, const json_t *object, const char *name, sbx_error *err);

/* Takes over `json`, which is NULL if memory ran out. */
int e2b_reply_json(struct e2b_request *request, unsigned status, json_t *json, sbx_error *err);
int e2b_reply_nothing(struct e2b_request *request);
void e2b_reply_stream(struct e2b_request *request, const char *type, struct e2b_stream *stream);
