/* The routes on contexts, and the cells that are under way in each. */
#include "frontend/server/e2b/contexts.h"

#include "frontend/common/handles.h"
#include "frontend/server/e2b/handlers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool e2b_is_python(const char *language)
{
	return !language || !*language || strcasecmp(language, "python") == 0;
}

/* Needs the lock. */
static int find(struct e2b_context **out, struct e2b_sandbox *sandbox, const char *id,
                sbx_error *err)
{
	for (size_t i = 0; i < E2B_MAX_CONTEXTS; i++) {
		*out = &sandbox->contexts[i];
		if (!id || (*id && strcmp((*out)->id, id) == 0))
			return 0;
	}
	return fail(err, E2B_NOT_FOUND, "context '%.100s' not found", id);
}

static int aim(sbx_request *call, const struct e2b_sandbox *sandbox,
               const struct e2b_context *context, sbx_error *err)
{
	char number[24];

	snprintf(number, sizeof(number), "%td", context - sandbox->contexts);
	return sbx_request_set(call, "interpreter", number, err);
}

/* The call takes its turn under the lock, so none follows the end of its context. */
int e2b_cell_start(struct e2b_cell *cell, struct e2b_sandbox *sandbox, const char *context_id,
                   sbx_request *run, sbx_error *err)
{
	struct e2b_context *context;
	LOCKED(&sandbox->lock);

	TRY(find(&context, sandbox, context_id, err));
	TRY(aim(run, sandbox, context, err));
	TRY(sbx_request_set(run, "workdir", context->cwd, err));
	TRY(sbx_call_start(&cell->call, sandbox->session, run, err));
	cell->number = ++context->cell_count;
	LIST_INSERT_HEAD(&context->cells, cell, link);
	return 0;
}

void e2b_cell_end(struct e2b_cell *cell, struct e2b_sandbox *sandbox)
{
	LOCKED(&sandbox->lock);

	if (cell->number)
		LIST_REMOVE(cell, link);
	sbx_call_free(cell->call);
	*cell = (struct e2b_cell){0};
}

static json_t *json_of_context(const struct e2b_context *context)
{
	return json_pack("{s:s, s:s, s:o}", "id", context->id, "language", "python", "cwd",
	                 json_of_text(context->cwd));
}

static int claim(struct e2b_context **out, struct e2b_sandbox *sandbox, const char *cwd,
                 sbx_error *err)
{
	LOCKED(&sandbox->lock);

	for (size_t i = 0; i < E2B_MAX_CONTEXTS; i++) {
		*out = &sandbox->contexts[i];
		if (!(*out)->cwd)
			return ((*out)->cwd = strdup(cwd)) ? 0 : fail_memory(err);
	}
	return fail(err, E2B_TOO_MANY, "a sandbox can have %d contexts; remove one",
	            E2B_MAX_CONTEXTS);
}

/* It goes through even if the caller leaves, or the next context could find old variables. */
static int restart(struct e2b_sandbox *sandbox, const struct e2b_context *context, sbx_error *err)
{
	AUTO_REQUEST request = NULL;

	TRY(sbx_request_new_restart(&request, err));
	TRY(aim(request, sandbox, context, err));
	return sbx_session_call(NULL, sandbox->session, request, err);
}

/* Ends the interpreter of a context that no client can name, and frees its place. */
static int give_up(struct e2b_sandbox *sandbox, struct e2b_context *context, sbx_error *err)
{
	TRY(restart(sandbox, context, err));
	LOCKED(&sandbox->lock);
	free(context->cwd);
	context->cwd = NULL;
	return 0;
}

static int start_interpreter(struct e2b_request *request, struct e2b_context *context,
                             sbx_error *err)
{
	AUTO_REQUEST run = NULL;
	AUTO_RESULT result = NULL;

	TRY(sbx_request_new_run(&run, "", 0, err));
	TRY(aim(run, request->sandbox, context, err));
	TRY(sbx_request_set(run, "workdir", context->cwd, err));
	TRY(e2b_call(&result, request, run, err));
	if (sbx_result_exit_code(result) != 0)
		return fail(err, E2B_INTERNAL, "the context's interpreter did not start: %.1000s",
		            sbx_result_stderr(NULL, result));
	return 0;
}

int e2b_create_context(struct e2b_request *request, sbx_error *err)
{
	const char *language = NULL, *cwd = "";
	struct e2b_context *context;

	TRY(e2b_read_text(&language, request->json, "language", err));
	TRY(e2b_read_text(&cwd, request->json, "cwd", err));
	if (!e2b_is_python(language))
		return fail_unsupported(err, "a context for any language but Python");
	TRY(claim(&context, request->sandbox, e2b_resolve(request, cwd), err));
	int code = start_interpreter(request, context, err);
	if (code < 0) {
		give_up(request->sandbox, context, NULL);
		return code;
	}
	LOCKED(&request->sandbox->lock);
	TRY(e2b_random_name(context->id, sizeof(context->id), err));
	return e2b_reply_json(request, 200, json_of_context(context), err);
}

int e2b_list_contexts(struct e2b_request *request, sbx_error *err)
{
	json_auto_t *list = json_array();
	LOCKED(&request->sandbox->lock);

	for (size_t i = 0; i < E2B_MAX_CONTEXTS; i++) {
		const struct e2b_context *context = &request->sandbox->contexts[i];

		if (*context->id && json_array_append_new(list, json_of_context(context)) < 0)
			return fail_memory(err);
	}
	return e2b_reply_json(request, 200, json_incref(list), err);
}

/* Interrupts the cells of the context that the path names, which is about to lose its state. */
static int clear(struct e2b_context **out, struct e2b_request *request, bool is_for_good,
                 sbx_error *err)
{
	struct e2b_cell *cell;
	LOCKED(&request->sandbox->lock);

	TRY(find(out, request->sandbox, request->name, err));
	if (is_for_good && *out == request->sandbox->contexts)
		return fail_unsupported(err, "removing the default context; restart it");
	LIST_FOREACH(cell, &(*out)->cells, link)
	{
		sbx_call_cancel(cell->call);
	}
	(*out)->cell_count = 0;
	if (is_for_good)
		(*out)->id[0] = '\0';
	return 0;
}

int e2b_restart_context(struct e2b_request *request, sbx_error *err)
{
	struct e2b_context *context;

	TRY(clear(&context, request, false, err));
	TRY(restart(request->sandbox, context, err));
	return e2b_reply_nothing(request);
}

int e2b_remove_context(struct e2b_request *request, sbx_error *err)
{
	struct e2b_context *context;

	TRY(clear(&context, request, true, err));
	TRY(give_up(request->sandbox, context, err));
	return e2b_reply_nothing(request);
}
