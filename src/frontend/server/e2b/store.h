/* The snapshots that clients have taken. They last until they are deleted, or the server stops. */
#pragma once

#include "frontend/server/e2b/registry.h"

struct e2b_snapshot {
	TAILQ_ENTRY(e2b_snapshot) link;
	atomic_size_t references;
	uint64_t serial;
	char id[E2B_ID_BYTES], sandbox_id[E2B_ID_BYTES];
	char *name;  /* or NULL */
	json_t *env; /* of its sandbox */
	sbx_snapshot *state;
};

struct e2b_store {
	size_t max_count;

	struct mutex lock;
	TAILQ_HEAD(, e2b_snapshot) all; /* the oldest first */
	size_t count;
	uint64_t last_serial;
};

#define AUTO_SNAPSHOT __attribute__((cleanup(e2b_snapshot_release))) struct e2b_snapshot *

void e2b_store_init(struct e2b_store *store, size_t max_count);
void e2b_store_clear(struct e2b_store *store);
/* Whether there is room for one of this name, which may be NULL. */
int e2b_store_check_room(struct e2b_store *store, const char *name, sbx_error *err);
/* 1 if it has replaced one of the same name. */
int e2b_store_add(struct e2b_store *store, struct e2b_snapshot *snapshot, sbx_error *err);
/* `key` is an id or a name. A reference, or NULL. */
struct e2b_snapshot *e2b_store_find(struct e2b_store *store, const char *key);
bool e2b_store_remove(struct e2b_store *store, const char *key);

/* One without its state. */
int e2b_snapshot_new(struct e2b_snapshot **out, const struct e2b_sandbox *sandbox, const char *name,
                     sbx_error *err);
bool e2b_snapshot_answers_to(const struct e2b_snapshot *snapshot, const char *key);
void e2b_snapshot_release(struct e2b_snapshot **snapshot);
