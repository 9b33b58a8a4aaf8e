/* The routes that take and delete snapshots. */
#include "frontend/server/e2b/describe.h"
#include "frontend/server/e2b/handlers.h"

#include <string.h>

enum {
	MAX_NAME_BYTES = 200
};

static int read_name(const char **out, const json_t *body, sbx_error *err)
{
	TRY(e2b_read_text(out, body, "name", err));
	if (*out && (!**out || strlen(*out) > MAX_NAME_BYTES))
		return fail(err, E2B_BAD_REQUEST, "name: must have 1 to %d bytes", MAX_NAME_BYTES);
	return 0;
}

int e2b_create_snapshot(struct e2b_request *request, sbx_error *err)
{
	struct e2b_store *store = &request->e2b->store;
	AUTO_SNAPSHOT snapshot = NULL;
	const char *name = NULL;
	bool with_memory = true;

	TRY(e2b_refuse_others(request->json, (const char *[]){"name", "memory", NULL}, err));
	TRY(read_name(&name, request->json, err));
	TRY(e2b_read_flag(&with_memory, request->json, "memory", err));
	TRY(e2b_store_check_room(store, name, err));
	TRY(e2b_snapshot_new(&snapshot, request->sandbox, name, err));
	TRY(e2b_take_snapshot(&snapshot->state, request->sandbox->session, with_memory,
	                      e2b_caller_left(request), err));
	TRY(e2b_store_add(store, snapshot, err));
	return e2b_reply_json(request, 201, e2b_json_of_snapshot(snapshot), err);
}

int e2b_delete_snapshot(struct e2b_request *request, sbx_error *err)
{
	if (!e2b_store_remove(&request->e2b->store, request->name))
		return fail(err, E2B_NOT_FOUND, "snapshot '%.200s' not found", request->name);
	return e2b_reply_nothing(request);
}
