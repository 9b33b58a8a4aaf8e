/* The server's pools: made on first use, and dropped when they are the least recently used. */
#include "server/pools.h"

#include "base/quantity.h"
#include "cli/handles.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
	MAX_POOLS = 16,              /* more exist only while each of them has a lease out */
	USUAL_LIMIT_BYTES = 1 << 30, /* what verl asks for */
};

struct pool_entry {
	TAILQ_ENTRY(pool_entry) link;
	const char *language;
	uint64_t memory_bytes;
	size_t users;
	pthread_mutex_t creation_lock; /* making a pool may install packages, which takes long */
	sbx_pool *pool;
};

static int set_number(sbx_config *config, const char *option, uint64_t number, sbx_error *err)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	return sbx_config_set(config, option, text, err);
}

static int create_pool(struct pool_entry *entry, const struct pools *pools, sbx_error *err)
{
	AUTO_CONFIG config = NULL;

	TRY(arguments_config(&config, pools->args, NULL, entry->language,
	                     entry->language == pools->main_language, err));
	TRY(set_number(config, "max_pool_size", pools->pool_size, err));
	if (entry->memory_bytes)
		TRY(set_number(config,
		               pools->use_cgroup ? "total_memory_bytes" : "data_limit_bytes",
		               entry->memory_bytes, err));
	return sbx_pool_new(&entry->pool, config, err);
}

static void entry_free(struct pool_entry *entry)
{
	if (entry)
		sbx_pool_free(entry->pool);
	free(entry);
}

static void entry_unlink(struct pools *pools, struct pool_entry *entry)
{
	TAILQ_REMOVE(&pools->entries, entry, link);
	pools->count--;
}

static struct pool_entry *entry_acquire(struct pools *pools, const char *language,
                                        uint64_t memory_bytes)
{
	struct pool_entry *entry;

	pthread_mutex_lock(&pools->lock);
	TAILQ_FOREACH(entry, &pools->entries, link)
	{
		if (entry->language == language && entry->memory_bytes == memory_bytes)
			break;
	}
	if (entry)
		entry_unlink(pools, entry);
	else if ((entry = malloc(sizeof(*entry))))
		*entry = (struct pool_entry){.language = language,
		                             .memory_bytes = memory_bytes,
		                             .creation_lock = PTHREAD_MUTEX_INITIALIZER};
	if (entry) {
		TAILQ_INSERT_HEAD(&pools->entries, entry, link);
		pools->count++;
		entry->users++;
	}
	pthread_mutex_unlock(&pools->lock);
	return entry;
}

static void entry_release(struct pools *pools, struct pool_entry *entry)
{
	struct pool_entry *unused = NULL;

	pthread_mutex_lock(&pools->lock);
	entry->users--;
	if (pools->count > MAX_POOLS) {
		unused = TAILQ_LAST(&pools->entries, pool_list);
		while (unused->users)
			unused = TAILQ_PREV(unused, pool_list, link);
		entry_unlink(pools, unused);
	}
	pthread_mutex_unlock(&pools->lock);
	entry_free(unused);
}

int lease_begin(struct lease *lease, struct pools *pools, const char *language,
                uint64_t memory_bytes, sbx_error *err)
{
	if (pools->ceiling_bytes && memory_bytes >= pools->ceiling_bytes)
		memory_bytes = 0; /* a client can tighten the operator's limit, never lift it */
	struct pool_entry *entry = entry_acquire(pools, language, memory_bytes);
	if (!entry)
		return fail_memory(err);
	*lease = (struct lease){.pools = pools, .entry = entry};

	pthread_mutex_lock(&entry->creation_lock);
	int code = entry->pool ? 0 : create_pool(entry, pools, err);
	pthread_mutex_unlock(&entry->creation_lock);
	TRY(code);
	TRY(sbx_session_new_pooled(&lease->session, entry->pool, NULL, err));
	return sbx_session_open(lease->session, err);
}

void lease_end(struct lease *lease)
{
	sbx_session_free(lease->session);
	if (lease->entry)
		entry_release(lease->pools, lease->entry);
	*lease = (struct lease){0};
}

static int try_lease(struct pools *pools, uint64_t memory_bytes, sbx_error *err)
{
	AUTO_LEASE lease = {0};

	return lease_begin(&lease, pools, pools->main_language, memory_bytes, err);
}

static void drop_newest(struct pools *pools)
{
	struct pool_entry *entry = TAILQ_FIRST(&pools->entries);

	entry_unlink(pools, entry);
	entry_free(entry);
}

static int read_ceiling(struct pools *pools, const char *flag, sbx_error *err)
{
	const char *text = arguments_value(pools->args, flag, "none");

	if (strcasecmp(text, "none") == 0)
		return 0;
	return quantity_parse_bytes(&pools->ceiling_bytes, flag, text, err);
}

int pools_open(struct pools *pools, const struct arguments *args, const char *main_language,
               size_t pool_size, sbx_error *err)
{
	*pools = (struct pools){.args = args,
	                        .main_language = main_language,
	                        .pool_size = pool_size,
	                        .use_cgroup = true,
	                        .lock = PTHREAD_MUTEX_INITIALIZER};
	TAILQ_INIT(&pools->entries);
	TRY(read_ceiling(pools, "total-memory-bytes", err));
	TRY(try_lease(pools, 0, err));
	if (try_lease(pools, USUAL_LIMIT_BYTES, NULL) == 0)
		return 0;
	drop_newest(pools);
	pools->use_cgroup = false;
	return read_ceiling(pools, "data-limit-bytes", err);
}

void pools_close(struct pools *pools)
{
	while (pools->count)
		drop_newest(pools);
}
