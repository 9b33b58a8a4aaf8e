/* The sandboxes that are alive. The list has a reference to each, and so has each user. */
#include "frontend/server/e2b/registry.h"

#include "os/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int e2b_random_name(char *out, size_t size, sbx_error *err)
{
	if (getentropy(out, size) < 0)
		return fail_errno(err, SBX_ESANDBOX, "draw random bytes");
	for (size_t i = 0; i < size; i++)
		out[i] = "0123456789abcdef"[out[i] & 15];
	out[size - 1] = '\0';
	return 0;
}

void e2b_registry_init(struct e2b_registry *registry, size_t max_count, uint64_t max_life_ns)
{
	*registry = (struct e2b_registry){
		.max_count = max_count, .max_life_ns = max_life_ns, .lock = MUTEX_FREE};
	condition_init(&registry->freed);
	TAILQ_INIT(&registry->published);
}

bool e2b_sandbox_is_alive(const struct e2b_sandbox *sandbox)
{
	return !sandbox->has_ended && clock_now_ns() < sandbox->end_ns;
}

static struct e2b_sandbox *first_due(struct e2b_registry *registry)
{
	struct e2b_sandbox *sandbox;
	LOCKED(&registry->lock);

	TAILQ_FOREACH(sandbox, &registry->published, link)
	{
		if (registry->is_closed || !e2b_sandbox_is_alive(sandbox))
			return e2b_sandbox_retain(sandbox);
	}
	return NULL;
}

void e2b_registry_expire(struct e2b_registry *registry)
{
	for (struct e2b_sandbox *due; (due = first_due(registry)); e2b_sandbox_release(&due))
		e2b_sandbox_end(due);
}

void e2b_registry_close(struct e2b_registry *registry)
{
	mutex_lock(&registry->lock);
	registry->is_closed = true;
	mutex_unlock(&registry->lock);
	e2b_registry_expire(registry);
}

void e2b_registry_await_empty(struct e2b_registry *registry)
{
	LOCKED(&registry->lock);

	while (registry->unfreed_count > 0)
		condition_wait(&registry->freed, &registry->lock, 0);
}

static int take_place(struct e2b_sandbox **out, struct e2b_registry *registry, sbx_error *err)
{
	LOCKED(&registry->lock);

	if (registry->count == registry->max_count)
		return fail(err, E2B_TOO_MANY,
		            "all %zu sandboxes are in use (the server's --max-sandboxes); kill one",
		            registry->max_count);
	struct e2b_sandbox *sandbox = malloc(sizeof(*sandbox));
	if (!sandbox)
		return fail_memory(err);
	*sandbox = (struct e2b_sandbox){.registry = registry, .references = 1, .lock = MUTEX_FREE};
	condition_init(&sandbox->changed);
	TAILQ_INIT(&sandbox->processes);
	registry->count++;
	registry->unfreed_count++;
	*out = sandbox;
	return 0;
}

static json_t *copy_of(const json_t *map)
{
	return map ? json_deep_copy(map) : json_object();
}

int e2b_sandbox_new(struct e2b_sandbox **out, struct e2b_registry *registry,
                    const struct e2b_settings *settings, sbx_error *err)
{
	AUTO_SANDBOX sandbox = NULL;

	e2b_registry_expire(registry);
	TRY(take_place(&sandbox, registry, err));
	struct e2b_settings *own = &sandbox->settings;
	*own = *settings;
	own->template = strdup(settings->template);
	own->metadata = copy_of(settings->metadata);
	own->env = copy_of(settings->env);
	if (!own->template || !own->metadata || !own->env)
		return fail_memory(err);
	TRY(e2b_random_name(sandbox->id, sizeof(sandbox->id), err));
	TRY(e2b_random_name(sandbox->token, sizeof(sandbox->token), err));
	*out = e2b_sandbox_retain(sandbox);
	return 0;
}

uint64_t e2b_sandbox_deadline(const struct e2b_sandbox *sandbox, uint64_t seconds)
{
	uint64_t life_ns = sandbox->registry->max_life_ns;

	return clock_sooner(clock_now_ns() + seconds * NS_PER_SECOND,
	                    life_ns ? sandbox->started_ns + life_ns : 0);
}

int e2b_sandbox_publish(struct e2b_sandbox *sandbox, uint64_t timeout_seconds, sbx_error *err)
{
	struct e2b_registry *registry = sandbox->registry;
	LOCKED(&registry->lock);

	if (registry->is_closed)
		return fail(err, E2B_UNAVAILABLE, "the server is shutting down");
	sandbox->serial = ++registry->last_serial;
	sandbox->started_ns = clock_now_ns();
	sandbox->started_epoch_ms = (int64_t)(clock_epoch_seconds() * 1000);
	sandbox->end_ns = e2b_sandbox_deadline(sandbox, timeout_seconds);
	e2b_sandbox_retain(sandbox);
	TAILQ_INSERT_TAIL(&registry->published, sandbox, link);
	return 0;
}

struct e2b_sandbox *e2b_sandbox_find(struct e2b_registry *registry, const char *id)
{
	struct e2b_sandbox *sandbox;
	LOCKED(&registry->lock);

	TAILQ_FOREACH(sandbox, &registry->published, link)
	{
		if (strcmp(sandbox->id, id) == 0 && e2b_sandbox_is_alive(sandbox))
			return e2b_sandbox_retain(sandbox);
	}
	return NULL;
}

static bool withdraw(struct e2b_sandbox *sandbox)
{
	LOCKED(&sandbox->registry->lock);

	if (atomic_exchange(&sandbox->has_ended, true))
		return false;
	TAILQ_REMOVE(&sandbox->registry->published, sandbox, link);
	sandbox->references--; /* the list's; the caller has another */
	return true;
}

bool e2b_sandbox_end(struct e2b_sandbox *sandbox)
{
	if (!withdraw(sandbox))
		return false;
	sbx_session_close(sandbox->session, NULL);
	LOCKED(&sandbox->registry->lock);
	sandbox->registry->count--;
	return true;
}

struct e2b_sandbox *e2b_sandbox_retain(struct e2b_sandbox *sandbox)
{
	sandbox->references++;
	return sandbox;
}

static void destroy(struct e2b_sandbox *sandbox)
{
	struct e2b_registry *registry = sandbox->registry;
	bool has_place = !sandbox->has_ended;

	sbx_session_free(sandbox->session);
	for (size_t i = 0; i < E2B_MAX_CONTEXTS; i++)
		free(sandbox->contexts[i].cwd);
	json_decref(sandbox->settings.metadata);
	json_decref(sandbox->settings.env);
	free((char *)sandbox->settings.template);
	free(sandbox);
	LOCKED(&registry->lock);
	registry->count -= has_place;
	registry->unfreed_count--;
	condition_wake_all(&registry->freed);
}

void e2b_sandbox_release(struct e2b_sandbox **sandbox)
{
	if (*sandbox && --(*sandbox)->references == 0)
		destroy(*sandbox);
	*sandbox = NULL;
}
