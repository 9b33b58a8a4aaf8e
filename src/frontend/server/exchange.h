/* One HTTP request and its response. */
#pragma once

#include "frontend/server/server.h"

#include <microhttpd.h>

enum {
	STATUS_CONTENT_TOO_LARGE =
		413, /* libmicrohttpd's releases differ in their names for these */
	STATUS_UNPROCESSABLE = 422,
};

struct exchange {
	struct server *server;
	struct MHD_Connection *connection;
	const struct route *route;
	struct e2b_exchange *e2b; /* in place of a route, if it is for E2B's API */
	uint64_t arrival_ns;
	struct buffer body;
	uint64_t read_bytes; /* of the body, kept or dropped */
	size_t answer_bytes; /* that the queue counts */
	bool holds_drain;
	unsigned refusal; /* a status, once the request is known to fail */
	sbx_error err;
};

#define refuse(exchange, status, ...)                                                              \
	((exchange)->refusal = (status), error_format(&(exchange)->err, 0, 0, __VA_ARGS__))

int socket_of(struct MHD_Connection *connection);
/* NULL if memory ran out. */
struct connection *record_of(struct MHD_Connection *connection);
void exchange_set_phase(const struct exchange *exchange, enum phase phase);
/* Lets go of the first `size` bytes of the body. */
void exchange_drop_body(struct exchange *exchange, size_t size);
/* Takes over `response`. */
enum MHD_Result exchange_send(struct exchange *exchange, unsigned status,
                              struct MHD_Response *response);
