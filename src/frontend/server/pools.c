/* The server's pools: made on first use, and dropped when they are the least recently used. */
#include "frontend/server/pools.h"

#include "base/quantity.h"
#include "frontend/common/handles.h"
#include "frontend/common/json.h"
#include "frontend/server/submission.h"
#include "frontend/server/wrapper.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
	MAX_POOLS = 16,              /* more exist only while each of them has a lease out */
	USUAL_LIMIT_BYTES = 1 << 30, /* what verl asks for */
};

struct pool_entry {
	TAILQ_ENTRY(pool_entry) link;
	struct pool_key key;
	size_t users;
	pthread_mutex_t creation_lock; /* making a pool may install or compile, which takes long */
	sbx_pool *pool;
};

/* Adds what --libraries-for gives this language. Any faulty use of the flag is an error. */
static int add_libraries(sbx_config *config, const struct arguments *args, const char *language,
                         sbx_error *err)
{
	AUTO_ARENA arena = {0};

	for (size_t i = 0; i < args->setting_count; i++) {
		const char *value = args->settings[i].value;
		size_t size = strcspn(value, "=");

		if (strcmp(args->settings[i].flag->name, "libraries-for") != 0)
			continue;
		const char *named = language_named(arena_copy(&arena, value, size));
		if (!named || !value[size] || !value[size + 1])
			return fail(err, SBX_EINVAL,
			            "--libraries-for takes a language's name, '=' and a package, "
			            "not '%s'",
			            value);
		if (named == language)
			TRY(sbx_config_add(config, "libraries", value + size + 1, err));
	}
	return 0;
}

static int create_pool(struct pool_entry *entry, const struct pools *pools, sbx_error *err)
{
	AUTO_CONFIG config = NULL;
	char size[24], limit[24];

	snprintf(size, sizeof(size), "%zu", pools->pool_size);
	snprintf(limit, sizeof(limit), "%" PRIu64, entry->key.memory_bytes);
	TRY(arguments_config(&config, pools->args, NULL, entry->key.language,
	                     entry->key.language == pools->main_language, err));
	TRY(add_libraries(config, pools->args, entry->key.language, err));
	if (entry->key.for_wrapper)
		TRY(wrapper_preload(config, err));
	TRY(sbx_config_set(config, "max_pool_size", size, err));
	TRY(sbx_config_set(config, "conventions", "sandboxfusion", err));
	if (entry->key.memory_bytes && pools->memory_mode == MEMORY_OF_TREE)
		TRY(arguments_add_cgroup(config, pools->args, limit, err));
	else if (entry->key.memory_bytes)
		TRY(sbx_config_set(config, "data_limit_bytes", limit, err));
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

static struct pool_entry *entry_acquire(struct pools *pools, struct pool_key key)
{
	struct pool_entry *entry;

	pthread_mutex_lock(&pools->lock);
	TAILQ_FOREACH(entry, &pools->entries, link)
	{
		if (entry->key.language == key.language &&
		    entry->key.memory_bytes == key.memory_bytes &&
		    entry->key.for_wrapper == key.for_wrapper)
			break;
	}
	if (entry)
		entry_unlink(pools, entry);
	else if ((entry = malloc(sizeof(*entry))))
		*entry =
			(struct pool_entry){.key = key, .creation_lock = PTHREAD_MUTEX_INITIALIZER};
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
		while (unused && unused->users)
			unused = TAILQ_PREV(unused, pool_list, link);
	}
	if (unused)
		entry_unlink(pools, unused);
	pthread_mutex_unlock(&pools->lock);
	entry_free(unused);
}

int lease_begin(struct lease *lease, struct pools *pools, struct pool_key key,
                const sbx_config *overrides, sbx_error *err)
{
	if (pools->ceiling_bytes && key.memory_bytes >= pools->ceiling_bytes)
		key.memory_bytes = 0; /* a client can tighten the operator's limit, never lift it */
	key.for_wrapper &= pools->starts_warm && key.language == pools->main_language;
	struct pool_entry *entry = entry_acquire(pools, key);
	if (!entry)
		return fail_memory(err);
	*lease = (struct lease){.pools = pools, .entry = entry};

	pthread_mutex_lock(&entry->creation_lock);
	int code = entry->pool ? 0 : create_pool(entry, pools, err);
	pthread_mutex_unlock(&entry->creation_lock);
	TRY(code);
	TRY(sbx_session_new_pooled(&lease->session, entry->pool, overrides, err));
	return sbx_session_open(lease->session, err);
}

void lease_end(struct lease *lease)
{
	sbx_session_free(lease->session);
	if (lease->entry)
		entry_release(lease->pools, lease->entry);
	*lease = (struct lease){0};
}

static void drop_newest(struct pools *pools)
{
	struct pool_entry *entry = TAILQ_FIRST(&pools->entries);

	entry_unlink(pools, entry);
	entry_free(entry);
}

static int try_lease(struct pools *pools, uint64_t memory_bytes, sbx_error *err)
{
	AUTO_LEASE lease = {0};

	return lease_begin(&lease, pools, (struct pool_key){pools->main_language, memory_bytes},
	                   NULL, err);
}

/* `flag` is the operator's own limit of this kind. The pool that proves the mode is kept. */
static int try_mode(struct pools *pools, enum memory_mode mode, const char *flag, sbx_error *err)
{
	const char *ceiling = arguments_value(pools->args, flag, "none");

	pools->memory_mode = mode;
	pools->ceiling_bytes = 0;
	if (strcasecmp(ceiling, "none") != 0)
		TRY(quantity_parse_bytes(&pools->ceiling_bytes, flag, ceiling, err));
	int code = try_lease(pools, USUAL_LIMIT_BYTES, err);
	if (code < 0 && code != SBX_ENOMEM)
		drop_newest(pools);
	return code;
}

/* A kind of limit that the flags name is the one to use, and is an error if it does not work. */
static int choose_memory_mode(struct pools *pools, sbx_error *err)
{
	const struct arguments *args = pools->args;

	if (arguments_value(args, "total-memory-bytes", NULL) ||
	    arguments_value(args, "cgroup-parent", NULL))
		return try_mode(pools, MEMORY_OF_TREE, "total-memory-bytes", err);
	if (!arguments_value(args, "data-limit-bytes", NULL) &&
	    try_mode(pools, MEMORY_OF_TREE, "total-memory-bytes", err) == 0)
		return 0;
	return try_mode(pools, MEMORY_OF_PROCESS, "data-limit-bytes", err);
}

/* --lang may be an alias, and only an open session tells the name that requests use. */
static int prove_main_language(struct pools *pools, sbx_error *err)
{
	AUTO_LEASE lease = {0};
	json_auto_t *info = NULL;

	TRY(lease_begin(&lease, pools, (struct pool_key){pools->main_language}, NULL, err));
	TRY(json_of_session(&info, lease.session, err));
	pools->main_language = language_named(json_string_value(json_object_get(info, "lang")));
	pools->starts_warm = json_is_true(json_object_get(info, "warm"));
	/* Until now, what --libraries-for gives it could not be told. */
	if (!arguments_value(pools->args, "libraries-for", NULL))
		lease.entry->key.language = pools->main_language;
	return 0;
}

int pools_open(struct pools *pools, const struct arguments *args, size_t pool_size, sbx_error *err)
{
	*pools = (struct pools){.args = args,
	                        .main_language = arguments_value(args, "lang", "python"),
	                        .pool_size = pool_size,
	                        .lock = PTHREAD_MUTEX_INITIALIZER};
	TAILQ_INIT(&pools->entries);
	TRY(prove_main_language(pools, err));
	return choose_memory_mode(pools, err);
}

void pools_close(struct pools *pools)
{
	while (pools->count)
		drop_newest(pools);
}
