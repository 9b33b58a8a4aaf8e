/* A memory limit shapes a sandbox, so there is a pool for each language and limit in recent use. */
#pragma once

#include "frontend/common/flags.h"

#include <pthread.h>
#include <sys/queue.h>

/* How a request's memory limit is enforced. */
enum memory_mode {
	MEMORY_OF_TREE,
	MEMORY_OF_PROCESS
};

struct pool_key {
	const char *language;  /* one of sbx_language_name()'s own strings */
	uint64_t memory_bytes; /* 0 is no limit */
	bool for_wrapper;      /* see wrapper.h */
};

struct pools {
	const struct arguments *args;
	const char *main_language;
	bool starts_warm; /* the main language does */
	size_t pool_size;
	enum memory_mode memory_mode;
	uint64_t ceiling_bytes; /* the operator's own limit of that kind, or 0 */

	pthread_mutex_t lock;
	TAILQ_HEAD(pool_list, pool_entry) entries; /* most recently used first */
	size_t count;
};

/* An open session on a clean sandbox. */
struct lease {
	sbx_session *session;
	struct pools *pools;
	struct pool_entry *entry;
};

#define AUTO_LEASE __attribute__((cleanup(lease_end))) struct lease

/* Proves that the main language launches, and finds out how memory can be limited. */
int pools_open(struct pools *pools, const struct arguments *args, size_t pool_size, sbx_error *err);
/* No lease may be out. Also for zeroed pools, and after a failed open. */
void pools_close(struct pools *pools);
int lease_begin(struct lease *lease, struct pools *pools, struct pool_key key,
                const sbx_config *overrides, sbx_error *err);
/* Also for a zeroed lease, and after a failed beginning. */
void lease_end(struct lease *lease);
