/* The start and the end of E2B's API. */
#include "frontend/server/e2b/service.h"

int e2b_open(struct e2b *e2b, const char *key, struct e2b_launcher launcher,
             struct e2b_limits limits, sbx_error *err)
{
	*e2b = (struct e2b){.key = key, .launcher = launcher};
	e2b_registry_init(&e2b->registry, limits.max_sandboxes, limits.max_life_ns);
	e2b_store_init(&e2b->store, limits.max_snapshots);
	return e2b_launcher_open(&e2b->launcher, err);
}

void e2b_close(struct e2b *e2b)
{
	e2b_registry_close(&e2b->registry);
	e2b_registry_await_empty(&e2b->registry);
	e2b_store_clear(&e2b->store);
	e2b_launcher_close(&e2b->launcher);
}
