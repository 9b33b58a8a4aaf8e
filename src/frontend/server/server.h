/* What the connections' threads share. */
#pragma once

#include "frontend/server/connections.h"
#include "frontend/server/metrics.h"
#include "frontend/server/pools.h"
#include "frontend/server/queue.h"
#include "frontend/server/sharing.h"

struct server {
	/* Fixed at start-up. */
	const char *token; /* NULL if none is asked for */
	bool trusted_network;
	uint64_t max_body_bytes;
	double max_timeout_seconds;
	uint64_t client_margin_ns; /* 0 if clients wait for as long as it takes */
	const char *pod_name;
	struct e2b *e2b; /* NULL without --e2b */
	int idle_fd;     /* signalled when the last request of a draining server is over */

	struct connections connections;
	struct queue queue;
	struct sharing sharing;
	struct pools pools;
	struct metrics metrics;
	atomic_size_t open_requests;
	atomic_size_t held_body_bytes;
	atomic_bool draining;
	_Atomic uint64_t next_advice_ns; /* when the log may name --client-margin again */
};
