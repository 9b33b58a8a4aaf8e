/* The routes that make, keep and end sandboxes. */
#include "frontend/common/json.h"
#include "frontend/server/e2b/describe.h"
#include "frontend/server/e2b/handlers.h"

#include <string.h>

enum {
	MAX_FORKS = 100
};

/* Rounded up. */
static json_int_t limit_in(const json_t *info, const char *name, double unit)
{
	double units =
		json_number_value(json_object_get(json_object_get(info, "limits"), name)) / unit;

	return (json_int_t)units + (units > (double)(json_int_t)units);
}

static int note_facts(struct e2b_sandbox *sandbox, const char *workdir, sbx_error *err)
{
	struct e2b_context *first = &sandbox->contexts[0];
	json_auto_t *info = NULL;

	TRY(json_of_session(&info, sandbox->session, err));
	sandbox->cpus = limit_in(info, "cpus", 1);
	sandbox->memory_mb = limit_in(info, "total_memory_bytes", 1 << 20);
	sandbox->disk_mb = limit_in(info, "disk_limit_bytes", 1 << 20);
	first->cwd = strdup(workdir);
	return first->cwd ? e2b_random_name(first->id, sizeof(first->id), err) : fail_memory(err);
}

/* Gives the new sandbox as JSON. */
static int open_sandbox(json_t **out, struct e2b_request *request,
                        const struct e2b_settings *settings, sbx_snapshot *state,
                        uint64_t timeout_seconds, sbx_error *err)
{
	struct e2b *e2b = request->e2b;
	AUTO_SANDBOX sandbox = NULL;

	TRY(e2b_sandbox_new(&sandbox, &e2b->registry, settings, err));
	TRY(e2b_launch(&sandbox->session, &e2b->launcher, settings, state, e2b_caller_left(request),
	               err));
	TRY(note_facts(sandbox, e2b->launcher.workdir, err));
	TRY(e2b_sandbox_publish(sandbox, timeout_seconds, err));
	*out = e2b_json_of_sandbox(sandbox, true);
	return 0;
}

/* It leaves *out NULL for the SDKs' own defaults, which stand for a blank sandbox. */
static int find_template(struct e2b_snapshot **out, struct e2b_store *store, const char *name,
                         sbx_error *err)
{
	*out = e2b_store_find(store, name);
	if (*out || strcmp(name, "base") == 0 || strcmp(name, "code-interpreter-v1") == 0)
		return 0;
	return fail(err, E2B_NOT_FOUND,
	            "template '%.200s' not found: llm-sandbox has 'base', 'code-interpreter-v1' "
	            "and the snapshots that were taken since it started",
	            name);
}

int e2b_create(struct e2b_request *request, sbx_error *err)
{
	struct e2b_settings settings;
	uint64_t timeout_seconds;
	AUTO_SNAPSHOT snapshot = NULL;
	json_t *created;

	if (e2b_header(request, "Idempotency-Key"))
		return fail_unsupported(err, "an idempotency key");
	TRY(e2b_settings_read(&settings, request->json, err));
	TRY(e2b_read_timeout(&timeout_seconds, request->json, err));
	TRY(find_template(&snapshot, &request->e2b->store, settings.template, err));
	json_auto_t *env = snapshot ? json_deep_copy(snapshot->env) : json_object();
	if (!env || (settings.env && json_object_update(env, settings.env) < 0))
		return fail_memory(err);
	settings.env = env;
	TRY(open_sandbox(&created, request, &settings, snapshot ? snapshot->state : NULL,
	                 timeout_seconds, err));
	return e2b_reply_json(request, 201, created, err);
}

static json_t *fork_once(struct e2b_request *request, sbx_snapshot *state, uint64_t timeout_seconds)
{
	json_t *child;
	sbx_error err;

	if (open_sandbox(&child, request, &request->sandbox->settings, state, timeout_seconds,
	                 &err) < 0)
		return json_pack("{s:{s:i, s:o}}", "error", "code", -e2b_status_of(&err), "message",
		                 json_of_message(&err));
	return json_pack("{s:o}", "sandbox", child);
}

int e2b_fork(struct e2b_request *request, sbx_error *err)
{
	uint64_t timeout_seconds, count = 1;
	sbx_snapshot *state;

	TRY(e2b_refuse_others(request->json, (const char *[]){"timeout", "count", NULL}, err));
	TRY(e2b_read_timeout(&timeout_seconds, request->json, err));
	TRY(e2b_read_count(&count, request->json, "count", 1, MAX_FORKS, err));
	TRY(e2b_take_snapshot(&state, request->sandbox->session, true, e2b_caller_left(request),
	                      err));
	json_t *children = json_array();
	for (uint64_t i = 0; i < count; i++)
		json_array_append_new(children, fork_once(request, state, timeout_seconds));
	sbx_snapshot_free(state);
	return e2b_reply_json(request, 201, children, err);
}

int e2b_describe(struct e2b_request *request, sbx_error *err)
{
	return e2b_reply_json(request, 200, e2b_json_of_sandbox(request->sandbox, true), err);
}

/* Its timeout can only make the life longer. */
int e2b_connect(struct e2b_request *request, sbx_error *err)
{
	struct e2b_sandbox *sandbox = request->sandbox;
	uint64_t timeout_seconds;

	TRY(e2b_refuse_others(request->json, (const char *[]){"timeout", NULL}, err));
	TRY(e2b_read_timeout(&timeout_seconds, request->json, err));
	uint64_t wanted_ns = e2b_sandbox_deadline(sandbox, timeout_seconds),
		 end_ns = sandbox->end_ns;
	while (end_ns < wanted_ns &&
	       !atomic_compare_exchange_weak(&sandbox->end_ns, &end_ns, wanted_ns))
		continue;
	return e2b_describe(request, err);
}

int e2b_set_timeout(struct e2b_request *request, sbx_error *err)
{
	uint64_t timeout_seconds;

	if (!e2b_field(request->json, "timeout"))
		return fail(err, E2B_BAD_REQUEST, "timeout: must be given");
	TRY(e2b_read_timeout(&timeout_seconds, request->json, err));
	request->sandbox->end_ns = e2b_sandbox_deadline(request->sandbox, timeout_seconds);
	return e2b_reply_nothing(request);
}

int e2b_kill(struct e2b_request *request, sbx_error *err)
{
	if (!e2b_sandbox_end(request->sandbox))
		return fail(err, E2B_NOT_FOUND, "the sandbox has ended already");
	return e2b_reply_nothing(request);
}

int e2b_health(struct e2b_request *request, sbx_error *err)
{
	(void)err;
	return e2b_reply_nothing(request);
}
