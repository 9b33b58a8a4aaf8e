/* The snapshots that clients have taken. Removing one's files is slow, so it happens unlocked. */
#include "frontend/server/e2b/store.h"

#include <stdlib.h>
#include <string.h>

int e2b_snapshot_new(struct e2b_snapshot **out, const struct e2b_sandbox *sandbox, const char *name,
                     sbx_error *err)
{
	struct e2b_snapshot *snapshot = *out = malloc(sizeof(*snapshot));

	if (!snapshot)
		return fail_memory(err);
	*snapshot = (struct e2b_snapshot){.references = 1,
	                                  .name = name ? strdup(name) : NULL,
	                                  .env = json_deep_copy(sandbox->settings.env)};
	if (!snapshot->env || (name && !snapshot->name))
		return fail_memory(err);
	memcpy(snapshot->sandbox_id, sandbox->id, sizeof(sandbox->id));
	return e2b_random_name(snapshot->id, sizeof(snapshot->id), err);
}

bool e2b_snapshot_answers_to(const struct e2b_snapshot *snapshot, const char *key)
{
	return strcmp(snapshot->id, key) == 0 ||
	       (snapshot->name && strcmp(snapshot->name, key) == 0);
}

void e2b_snapshot_release(struct e2b_snapshot **snapshot)
{
	if (*snapshot && --(*snapshot)->references == 0) {
		sbx_snapshot_free((*snapshot)->state);
		json_decref((*snapshot)->env);
		free((*snapshot)->name);
		free(*snapshot);
	}
	*snapshot = NULL;
}

void e2b_store_init(struct e2b_store *store, size_t max_count)
{
	*store = (struct e2b_store){.max_count = max_count, .lock = MUTEX_FREE};
	TAILQ_INIT(&store->all);
}

static struct e2b_snapshot *look_up(struct e2b_store *store, const char *key)
{
	struct e2b_snapshot *snapshot = key ? TAILQ_FIRST(&store->all) : NULL;

	while (snapshot && !e2b_snapshot_answers_to(snapshot, key))
		snapshot = TAILQ_NEXT(snapshot, link);
	return snapshot;
}

/* The store's reference becomes the caller's. */
static struct e2b_snapshot *take_out(struct e2b_store *store, const char *key)
{
	struct e2b_snapshot *snapshot = look_up(store, key);

	if (snapshot) {
		TAILQ_REMOVE(&store->all, snapshot, link);
		store->count--;
	}
	return snapshot;
}

static int check_room(struct e2b_store *store, const char *name, sbx_error *err)
{
	if (store->count < store->max_count || look_up(store, name))
		return 0;
	return fail(err, E2B_TOO_MANY,
	            "there are %zu snapshots already (the server's --max-snapshots); delete one",
	            store->count);
}

int e2b_store_check_room(struct e2b_store *store, const char *name, sbx_error *err)
{
	LOCKED(&store->lock);

	return check_room(store, name, err);
}

int e2b_store_add(struct e2b_store *store, struct e2b_snapshot *snapshot, sbx_error *err)
{
	AUTO_SNAPSHOT replaced = NULL;
	LOCKED(&store->lock);

	TRY(check_room(store, snapshot->name, err));
	replaced = take_out(store, snapshot->name);
	snapshot->serial = ++store->last_serial;
	snapshot->references++;
	TAILQ_INSERT_TAIL(&store->all, snapshot, link);
	store->count++;
	return replaced != NULL;
}

struct e2b_snapshot *e2b_store_find(struct e2b_store *store, const char *key)
{
	LOCKED(&store->lock);
	struct e2b_snapshot *snapshot = look_up(store, key);

	if (snapshot)
		snapshot->references++;
	return snapshot;
}

bool e2b_store_remove(struct e2b_store *store, const char *key)
{
	AUTO_SNAPSHOT removed = NULL;
	LOCKED(&store->lock);

	removed = take_out(store, key);
	return removed != NULL;
}

void e2b_store_clear(struct e2b_store *store)
{
	while (store->count > 0)
		e2b_store_remove(store, TAILQ_FIRST(&store->all)->id);
}
