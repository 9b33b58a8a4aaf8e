/*
 * A call is a chain of steps. A step either begins one exchange with the agent and names the step
 * that follows it, or begins none, which ends the call. Steps run with the scheduler's lock held,
 * on any thread that steps any of its calls. They never wait, and put a failure in call->error.
 */
#pragma once

#include "lib/call/exchange.h"
#include "lib/call/request.h"
#include "lib/call/result.h"
#include "lib/call/scheduler.h"
#include "lib/language/language.h"
#include "os/wait.h"

struct sbx_call {
	struct scheduler *scheduler;
	const sbx_request *request;
	step_fn first_step;
	sbx_call *next;
	struct sandbox *sandbox; /* from its turn until it is over */
	struct thread driver;    /* that stepped it last */
	struct poller poller;
	unsigned stream_events;
	bool begun, cancelled, over, finished, silenced, asleep, deadlocked;
	struct buffer undelivered; /* for the request's callback */

	struct arena arena;
	struct exchange exchange;
	sbx_result *result;
	int code;
	sbx_error error;

	/* What steps hand on to later ones. */
	step_fn after_runtime, after_install;
	struct {
		const struct language *language; /* whose installer it is */
		struct strings here, apart;      /* the second: in the installer's own sandbox */
	} to_install;
	struct handover *handover;
	const sbx_request *feeder; /* whose input a command gets, if not the call's own request's */
	struct worker *worker;
	struct other_runtime *other; /* NULL for the session's own language */
	struct source source;
	struct submission submission;
	struct program program;
	struct {
		struct build *build;
		step_fn then;
		size_t surveyed; /* volumes */
		uint64_t inputs_hash, epoch;
		bool has_inputs;
	} compiling;
	struct {
		const char *top;      /* of the volume that was surveyed last */
		struct entry *before; /* all that the compiler found, with absolute paths */
		size_t surveyed, before_count, unchanged, trees_done, replayed_bytes;
		step_fn then;
	} copying; /* a build */
	struct {
		struct strings recipe;
		const char *entry; /* its name in the cache */
		bool asks;         /* the warm compiler is at work for this call */
		uint64_t asked_ns, spent_ns;
		step_fn then;
	} shortcut;
	struct {
		const char *name; /* of the image that the call has had written */
		step_fn then;
	} memory;
	size_t next_plot;
	struct entry *entries; /* of the last listing, in the arena */
	size_t entry_count;
	uint64_t shell; /* the number of the one that it is opening */
	size_t fed_bytes;
	uint64_t until_ns;

	struct threaded *threaded; /* an open or a close has a thread instead of steps */
};

/* As sbx_call_start(). */
int call_start(sbx_call **out, struct scheduler *scheduler, const sbx_request *request,
               step_fn first_step, sbx_error *err);
/* The same without a place in the queue. */
int call_new(sbx_call **out, struct scheduler *scheduler, const sbx_request *request,
             sbx_error *err);
void call_release(sbx_call *call);

/* These need the lock. */

/* Makes its descriptor readable. */
void call_wake(sbx_call *call);
void call_request_cancel(sbx_call *call);
/* Ends a call at once as cancelled, without waiting for the agent. */
void call_abandon(sbx_call *call);
/* Lets go of the sandbox, and has the call take its first step again. */
void call_begin_again(sbx_call *call);
/* Queues output for the request's callback. */
void call_emit(sbx_call *call, sbx_stream stream, struct bytes data);
/* Replaces call->result with an empty one. */
int call_clear_result(sbx_call *call);
/* Marks call->result as that of a payload that was cancelled, or fails a request that has none. */
int call_report_cancelled(sbx_call *call);
