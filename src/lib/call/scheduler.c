/* Turns. A call begins once no earlier call that it must follow is left. */
#include "lib/call/call.h"

#include "lib/call/process.h"
#include "os/self.h"

struct scheduler scheduler_new(const sbx_config *config, struct sandbox *sandbox)
{
	return (struct scheduler){
		.owner = self_id(), .config = config, .lock = MUTEX_FREE, .sandbox = sandbox};
}

int scheduler_check_owner(const struct scheduler *scheduler, sbx_error *err)
{
	if (scheduler->owner != self_id())
		return fail(err, SBX_ESTATE,
		            "this session belongs to the process that made it; make a new one "
		            "after fork");
	return 0;
}

int scheduler_check_open(const struct scheduler *scheduler, sbx_error *err)
{
	return scheduler->sandbox ? 0 : fail(err, SBX_ESTATE, "the session is not open");
}

static bool is(const sbx_call *call, uint64_t actions)
{
	return request_is(call->request, actions);
}

/* Whether anything may be running that no call waits for. */
static bool has_background(const struct scheduler *scheduler)
{
	return scheduler->sandbox &&
	       (scheduler->sandbox->processes || scheduler->config->keep_processes ||
	        ids_count(&scheduler->shells) > 0);
}

static bool is_copy(const sbx_call *call)
{
	return is(call, ACTIONS_COPY) || call->request->is_like_copy;
}

static bool must_follow(const sbx_call *call, const sbx_call *earlier)
{
	if (is(call, ACTION_SET_NETWORK) && is(earlier, ACTION_SET_NETWORK))
		return true;
	if (is(call, ACTIONS_BESIDE) || is(earlier, ACTIONS_BESIDE))
		return is(call, ACTION_FEED) && is(earlier, ACTION_FEED) &&
		       call->request->process == earlier->request->process;
	/* A case would undo what happened beside it, and a snapshot would hold half of it. */
	if (is(call, ACTIONS_ON_ALL_FILES) || is(earlier, ACTIONS_ON_ALL_FILES))
		return true;
	if (is(call, ACTION_START | ACTION_SHELL) || is(earlier, ACTION_START | ACTION_SHELL))
		return is(call, ACTION_SHELL) && is(earlier, ACTION_SHELL) &&
		       call->request->number && call->request->number == earlier->request->number;
	/* With a process running, files change beside calls anyway, so a long copy holds up none.
	 */
	return is_copy(call) == is_copy(earlier) || !has_background(call->scheduler);
}

bool scheduler_has_turn(const sbx_call *call)
{
	for (const sbx_call *earlier = call->scheduler->calls;
	     !call->begun && earlier && earlier != call; earlier = earlier->next)
		if (must_follow(call, earlier))
			return false;
	return true;
}

bool scheduler_is_deadlocked(const sbx_call *call)
{
	if (scheduler_has_turn(call))
		return false;
	/* What it must follow may itself be waiting for any earlier call. A grading is in no queue.
	 */
	for (const sbx_call *earlier = call->scheduler->calls; earlier && earlier != call;
	     earlier = earlier->next)
		if (thread_is_current(earlier->driver) &&
		    (must_follow(call, earlier) ||
		     !(is(call, ACTIONS_BESIDE) || is(earlier, ACTIONS_BESIDE))))
			return true;
	return false;
}

bool scheduler_is_alone(const sbx_call *call)
{
	for (const sbx_call *other = call->scheduler->calls; other; other = other->next)
		if (other != call && other->begun && !is(other, ACTIONS_BESIDE))
			return false;
	return !has_background(call->scheduler);
}

static sbx_call **link_to(struct scheduler *scheduler, const sbx_call *call)
{
	sbx_call **link = &scheduler->calls;

	while (*link && *link != call)
		link = &(*link)->next;
	return link;
}

void scheduler_add(sbx_call *call)
{
	*link_to(call->scheduler, NULL) = call;
}

void scheduler_remove(sbx_call *call)
{
	*link_to(call->scheduler, call) = call->next;
	for (sbx_call *other = call->scheduler->calls; other; other = other->next)
		if (!other->begun && scheduler_has_turn(other))
			call_wake(other);
}

/* Cancelling one may give the next its turn, so all are chosen first. */
void scheduler_cancel_turns(struct scheduler *scheduler)
{
	for (sbx_call *call = scheduler->calls; call; call = call->next)
		call->cancelled |= !is(call, ACTIONS_BESIDE) && scheduler_has_turn(call);
	for (sbx_call *call, *next = scheduler->calls; (call = next);) {
		next = call->next;
		if (call->cancelled)
			call_request_cancel(call);
	}
}

struct sandbox *scheduler_replace(struct scheduler *scheduler, struct sandbox *next_sandbox)
{
	struct sandbox *sandbox = scheduler->sandbox;

	for (sbx_call *call, *next = scheduler->calls; (call = next);) {
		next = call->next;
		/* Whoever waits for a process is about to get its result. */
		if (call->request->process || (next_sandbox && is(call, ACTION_NEXT_TOOL_CALL)))
			call_begin_again(call);
		else
			call_abandon(call);
	}
	while (sandbox && sandbox->processes)
		process_cancel(sandbox->processes, sandbox);
	buffer_free(&scheduler->shells.rows);
	buffer_free(&scheduler->tool_calls.rows);
	scheduler->sandbox = next_sandbox;
	return sandbox;
}
