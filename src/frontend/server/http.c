/* Routes, refusals and responses. */
#include "frontend/server/http.h"

#include "frontend/common/json.h"
#include "frontend/server/attempt.h"
#include "frontend/server/http_e2b.h"
#include "frontend/server/wire/access.h"
#include "os/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
	IDLE_SECONDS = 120,
	MAX_DROPPED_BYTES = 256 << 20,
	MAX_HELD_BODIES = 16, /* all bodies in memory together, in units of the largest one */
};

struct route {
	const char *path;
	const struct task *task; /* for a POST; without one, it takes GET and HEAD */
	bool needs_token;
	enum MHD_Result (*respond)(struct exchange *exchange);
};

static const char *header(const struct exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static const char *methods_of(const struct route *route)
{
	return route->task ? "POST" : "GET, HEAD";
}

static bool takes_method(const struct route *route, const char *method)
{
	if (route->task)
		return strcmp(method, MHD_HTTP_METHOD_POST) == 0;
	return strcmp(method, MHD_HTTP_METHOD_GET) == 0 ||
	       strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
}

static void drop_body(struct exchange *exchange)
{
	exchange_drop_body(exchange, exchange->body.size);
}

/* Takes over `text`, which is NULL if memory ran out. */
static enum MHD_Result send_text(struct exchange *exchange, unsigned status, const char *type,
                                 char *text)
{
	struct MHD_Response *response =
		text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE)
		     : NULL;

	if (!response) {
		free(text);
		return MHD_NO;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED && exchange->route)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW,
		                        methods_of(exchange->route));
	return exchange_send(exchange, status, response);
}

static enum MHD_Result send_refusal(struct exchange *exchange)
{
	if (exchange->e2b)
		return http_e2b_respond(exchange);
	json_auto_t *answer = json_pack("{s:o}", "detail", json_of_text(exchange->err.message));
	return send_text(exchange, exchange->refusal, "application/json",
	                 json_dumps(answer, JSON_FORMAT));
}

static unsigned status_of_error(int code)
{
	switch (code) {
	case SBX_EEMPTY:
		return MHD_HTTP_BAD_REQUEST;
	case SBX_EINVAL:
		return STATUS_UNPROCESSABLE;
	case SBX_ELIMIT:
		return STATUS_CONTENT_TOO_LARGE;
	case SBX_EEXHAUSTED:
		return MHD_HTTP_GATEWAY_TIMEOUT; /* the one status on which verl tries again */
	default:
		return MHD_HTTP_INTERNAL_SERVER_ERROR;
	}
}

static enum MHD_Result respond_task(struct exchange *exchange)
{
	struct client client = {socket_of(exchange->connection), exchange->arrival_ns};
	struct bytes body = {buffer_text(&exchange->body), exchange->body.size};
	struct buffer answer = {0};

	exchange_set_phase(exchange, PHASE_SERVED);
	int code = attempt_serve(&answer, exchange->route->task, exchange->server, body, client,
	                         &exchange->err);
	exchange_set_phase(exchange, PHASE_TRANSFER);
	drop_body(exchange);
	exchange->answer_bytes = answer.size;
	if (code == 0)
		return send_text(exchange, MHD_HTTP_OK, "application/json", answer.data);
	if (code == SBX_ECANCELLED)
		return MHD_NO;
	exchange->refusal = status_of_error(code);
	return send_refusal(exchange);
}

static enum MHD_Result respond_ping(struct exchange *exchange)
{
	if (!exchange->server->draining)
		return send_text(exchange, MHD_HTTP_OK, "application/json", strdup("\"pong\""));
	refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is shutting down");
	return send_refusal(exchange);
}

static enum MHD_Result respond_ready(struct exchange *exchange)
{
	if (!queue_has_backlog(&exchange->server->queue))
		return respond_ping(exchange);
	refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server has a backlog");
	return send_refusal(exchange);
}

static enum MHD_Result respond_metrics(struct exchange *exchange)
{
	AUTO_BUFFER text = {0};

	metrics_render(&text, &exchange->server->metrics, &exchange->server->queue);
	return send_text(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
	                 text.failed ? NULL : strdup(text.data));
}

static const struct route routes[] = {
	{"/run_code", &run_code_task, .needs_token = true, .respond = respond_task},
	{"/run_jupyter", &run_jupyter_task, .needs_token = true, .respond = respond_task},
	{"/grade", &grade_task, .needs_token = true, .respond = respond_task},
	{"/v1/ping", .respond = respond_ping},
	{"/v1/ready", .respond = respond_ready},
	{"/metrics", .needs_token = true, .respond = respond_metrics},
};

static const struct route *find_route(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (strcmp(routes[i].path, path) == 0)
			return &routes[i];
	return NULL;
}

static void refuse_large_body(struct exchange *exchange)
{
	refuse(exchange, STATUS_CONTENT_TOO_LARGE,
	       "body: larger than %" PRIu64 " bytes (the server's --max-body-bytes)",
	       exchange->server->max_body_bytes);
}

static uint64_t announced_bytes(const struct exchange *exchange)
{
	const char *length = header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);

	return length ? strtoull(length, NULL, 10) : 0;
}

/* Past this much of a refused body, the connection is closed. */
static uint64_t max_read_bytes(const struct server *server)
{
	return server->max_body_bytes + MAX_DROPPED_BYTES;
}

static void check_headers(struct exchange *exchange, const char *method)
{
	const struct server *server = exchange->server;
	const struct route *route = exchange->route;

	if (header(exchange, "Origin"))
		refuse(exchange, MHD_HTTP_FORBIDDEN, "Origin: requests from web pages are refused");
	else if (!server->token && !server->trusted_network &&
	         !access_names_no_domain(header(exchange, MHD_HTTP_HEADER_HOST)))
		refuse(exchange, MHD_HTTP_FORBIDDEN,
		       "Host: must be localhost or an IP address, as the server has no token");
	else if (exchange->e2b)
		http_e2b_admit(exchange);
	else if (!route)
		refuse(exchange, MHD_HTTP_NOT_FOUND,
		       "the routes are POST /run_code, /run_jupyter and /grade, and GET /v1/ping, "
		       "/v1/ready and /metrics");
	else if (server->token && route->needs_token &&
	         !access_bears_token(header(exchange, MHD_HTTP_HEADER_AUTHORIZATION),
	                             server->token))
		refuse(exchange, MHD_HTTP_UNAUTHORIZED,
		       "Authorization: must be 'Bearer' and the server's token");
	else if (!takes_method(route, method))
		refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "%s takes %s", route->path,
		       methods_of(route));
	else if (route->task && !access_is_json(header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE)))
		refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
		       "Content-Type: must be application/json");
	else if (route->task && server->draining)
		refuse(exchange, MHD_HTTP_GATEWAY_TIMEOUT, "the server is shutting down: retry");
	if (!exchange->refusal && announced_bytes(exchange) > server->max_body_bytes)
		refuse_large_body(exchange);
}

/* A draining server waits for the submissions that it has accepted, and for nothing else. */
static void end_open_request(struct server *server)
{
	if (--server->open_requests == 0 && server->draining)
		eventfd_write(server->idle_fd, 1);
}

static void receive_body(struct exchange *exchange, const char *data, size_t size)
{
	struct server *server = exchange->server;
	size_t before = exchange->body.size;

	if (before + size > server->max_body_bytes)
		refuse_large_body(exchange);
	else if ((server->held_body_bytes + size) / MAX_HELD_BODIES > server->max_body_bytes)
		refuse(exchange, MHD_HTTP_GATEWAY_TIMEOUT, "too many large requests wait: retry");
	else
		buffer_add(&exchange->body, data, size);
	server->held_body_bytes += exchange->body.size - before;
	if (exchange->body.failed)
		refuse(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
	if (exchange->refusal)
		drop_body(exchange);
	else if (exchange->e2b)
		http_e2b_hear(exchange);
}

static enum MHD_Result begin_exchange(void **state, struct server *server,
                                      struct MHD_Connection *connection, const char *path,
                                      const char *method)
{
	struct exchange *exchange = record_of(connection) ? calloc(1, sizeof(*exchange)) : NULL;

	if (!exchange)
		return MHD_NO;
	*state = exchange;
	exchange->server = server;
	exchange->connection = connection;
	exchange->route = find_route(path);
	if (!exchange->route && server->e2b && !http_e2b_begin(exchange, method, path))
		return MHD_NO;
	exchange->arrival_ns = clock_now_ns();
	exchange_set_phase(exchange, PHASE_TRANSFER);
	/* Counted first: a drain that begins now either sees this request or is seen by it. */
	server->open_requests++;
	check_headers(exchange, method);
	exchange->holds_drain = !exchange->refusal && exchange->route && exchange->route->task;
	if (!exchange->holds_drain)
		end_open_request(server);
	/*
	 * Most clients read nothing until they have sent all, and would take an early answer for a
	 * broken connection. So a refused body is read and dropped, unless the client has asked
	 * first.
	 */
	bool asked_first = header(exchange, MHD_HTTP_HEADER_EXPECT);
	if (exchange->refusal &&
	    (asked_first || announced_bytes(exchange) > max_read_bytes(server)))
		return send_refusal(exchange);
	return MHD_YES;
}

/* Called once with the headers, once for each piece of the body, and once at its end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
	struct exchange *exchange = *state;

	(void)version;
	if (!exchange)
		return begin_exchange(state, server, connection, path, method);
	if (*size == 0 && exchange->e2b)
		return http_e2b_respond(exchange);
	if (*size == 0)
		return exchange->refusal ? send_refusal(exchange)
		                         : exchange->route->respond(exchange);
	if (!exchange->refusal && (exchange->e2b || exchange->route->task))
		receive_body(exchange, data, *size);
	exchange->read_bytes += *size;
	*size = 0;
	return exchange->read_bytes > max_read_bytes(server) ? MHD_NO : MHD_YES;
}

static void on_completed(void *server, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
	struct exchange *exchange = *state;

	(void)connection;
	(void)reason;
	if (!exchange)
		return;
	drop_body(exchange);
	http_e2b_end(exchange);
	if (exchange->answer_bytes)
		queue_forget_answer(&exchange->server->queue, exchange->answer_bytes);
	exchange_set_phase(exchange, PHASE_IDLE);
	if (exchange->holds_drain)
		end_open_request(server);
	free(exchange);
	*state = NULL;
}

static void on_connection(void *connections, struct MHD_Connection *connection, void **record,
                          enum MHD_ConnectionNotificationCode event)
{
	if (event == MHD_CONNECTION_NOTIFY_STARTED)
		*record = connections_add(connections, socket_of(connection));
	else if (*record)
		connections_remove(connections, *record);
}

int http_start(struct MHD_Daemon **out, struct server *server, int listen_fd, sbx_error *err)
{
	unsigned max_connections =
		(unsigned)server->connections.max_count + HTTP_CLOSING_CONNECTIONS;

	/* clang-format off */
	*out = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
		0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, listen_fd,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server->connections,
		MHD_OPTION_CONNECTION_LIMIT, max_connections,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_END);
	/* clang-format on */
	return *out ? 0 : fail_errno(err, SBX_EIO, "start the HTTP server");
}

void http_stop(struct MHD_Daemon *daemon)
{
	MHD_stop_daemon(daemon);
}
