/* The routes that list sandboxes and snapshots, a page at a time. */
#include "base/quantity.h"
#include "frontend/server/e2b/describe.h"
#include "frontend/server/e2b/handlers.h"
#include "frontend/server/e2b/query.h"

#include <inttypes.h>
#include <string.h>

enum {
	DEFAULT_LIMIT = 100
};

/* A page's token is the serial of the last item before it. */
struct page {
	uint64_t limit, token;
	bool is_ascending;
	json_t *candidates; /* pairs of a serial and an item, the oldest first */
};

struct filter {
	json_t *metadata;
	const char *template, *states;
	int64_t started_after_ms;
};

static int read_number(uint64_t *out, const struct e2b_request *request, const char *name,
                       sbx_error *err)
{
	const char *text = e2b_query(request, name);

	if (text && (quantity_parse_count(out, name, text, NULL) < 0 || *out == 0))
		return fail(err, E2B_BAD_REQUEST, "%s: must be a whole number above 0", name);
	return 0;
}

static int read_page(struct page *page, const struct e2b_request *request, sbx_error *err)
{
	const char *order = e2b_query(request, "order");

	page->limit = DEFAULT_LIMIT;
	page->is_ascending = order && strcmp(order, "asc") == 0;
	if (order && !page->is_ascending && strcmp(order, "desc") != 0)
		return fail(err, E2B_BAD_REQUEST, "order: must be asc or desc");
	TRY(read_number(&page->limit, request, "limit", err));
	return read_number(&page->token, request, "nextToken", err);
}

/* Takes over `item`. */
static int offer(struct page *page, uint64_t serial, json_t *item, sbx_error *err)
{
	json_auto_t *pair = json_pack("[I, o]", (json_int_t)serial, item);
	bool was_shown =
		page->token && (page->is_ascending ? serial <= page->token : serial >= page->token);

	return was_shown || json_array_append(page->candidates, pair) == 0 ? 0 : fail_memory(err);
}

static int reply_page(struct e2b_request *request, const struct page *page, sbx_error *err)
{
	size_t count = json_array_size(page->candidates);
	json_auto_t *items = json_array();

	for (size_t i = 0; i < count && i < page->limit; i++) {
		json_t *pair =
			json_array_get(page->candidates, page->is_ascending ? i : count - 1 - i);

		if (json_array_append(items, json_array_get(pair, 1)) < 0)
			return fail_memory(err);
		if (i + 1 == page->limit && count > page->limit)
			request->reply.next_page =
				arena_printf(&request->arena, "%" JSON_INTEGER_FORMAT,
			                     json_integer_value(json_array_get(pair, 0)));
	}
	return e2b_reply_json(request, 200, json_incref(items), err);
}

static bool passes(const struct filter *filter, const struct e2b_sandbox *sandbox)
{
	const char *key;
	json_t *value;

	json_object_foreach(filter->metadata, key, value)
	{
		if (!json_equal(value, json_object_get(sandbox->settings.metadata, key)))
			return false;
	}
	return e2b_sandbox_is_alive(sandbox) &&
	       sandbox->started_epoch_ms >= filter->started_after_ms &&
	       (!filter->states || strstr(filter->states, "running")) &&
	       (!filter->template || strcmp(filter->template, sandbox->settings.template) == 0);
}

static int offer_sandboxes(struct page *page, struct e2b_registry *registry,
                           const struct filter *filter, sbx_error *err)
{
	const struct e2b_sandbox *sandbox;
	LOCKED(&registry->lock);

	TAILQ_FOREACH(sandbox, &registry->published, link)
	{
		if (passes(filter, sandbox))
			TRY(offer(page, sandbox->serial, e2b_json_of_sandbox(sandbox, false), err));
	}
	return 0;
}

int e2b_list_sandboxes(struct e2b_request *request, sbx_error *err)
{
	const char *pairs = e2b_query(request, "metadata");
	const char *after = e2b_query(request, "startedAfter");
	json_auto_t *candidates = json_array(), *metadata = NULL;
	struct page page = {.candidates = candidates};

	TRY(read_page(&page, request, err));
	TRY(e2b_parse_pairs(&metadata, pairs ? pairs : "", err));
	struct filter filter = {metadata, e2b_query(request, "template"),
	                        e2b_query(request, "state")};
	if (after)
		TRY(e2b_parse_time(&filter.started_after_ms, "startedAfter", after, err));
	TRY(offer_sandboxes(&page, &request->e2b->registry, &filter, err));
	return reply_page(request, &page, err);
}

static int offer_snapshots(struct page *page, struct e2b_store *store, const char *sandbox_id,
                           const char *name, sbx_error *err)
{
	const struct e2b_snapshot *snapshot;
	LOCKED(&store->lock);

	TAILQ_FOREACH(snapshot, &store->all, link)
	{
		if ((!sandbox_id || strcmp(snapshot->sandbox_id, sandbox_id) == 0) &&
		    (!name || e2b_snapshot_answers_to(snapshot, name)))
			TRY(offer(page, snapshot->serial, e2b_json_of_snapshot(snapshot), err));
	}
	return 0;
}

int e2b_list_snapshots(struct e2b_request *request, sbx_error *err)
{
	json_auto_t *candidates = json_array();
	struct page page = {.candidates = candidates};

	TRY(read_page(&page, request, err));
	TRY(offer_snapshots(&page, &request->e2b->store, e2b_query(request, "sandboxID"),
	                    e2b_query(request, "name"), err));
	return reply_page(request, &page, err);
}
