/* One HTTP request and its response. */
#include "frontend/server/exchange.h"

int socket_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

struct connection *record_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
	        ->socket_context;
}

void exchange_set_phase(const struct exchange *exchange, enum phase phase)
{
	connections_set_phase(&exchange->server->connections, record_of(exchange->connection),
	                      phase);
}

void exchange_drop_body(struct exchange *exchange, size_t size)
{
	exchange->server->held_body_bytes -= size;
	if (size == exchange->body.size)
		buffer_free(&exchange->body);
	else if (size > 0)
		buffer_drop(&exchange->body, size);
}

enum MHD_Result exchange_send(struct exchange *exchange, unsigned status,
                              struct MHD_Response *response)
{
	if (exchange->server->draining)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	exchange->server->metrics.responses[status]++;
	enum MHD_Result queued = MHD_queue_response(exchange->connection, status, response);
	MHD_destroy_response(response);
	return queued;
}
