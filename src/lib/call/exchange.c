/* Handing each frame to the call or the process that it is for, and noticing an agent that has
 * failed, hung or lied. */
#include "lib/call/call.h"

#include "lib/call/ports.h"
#include "lib/call/process.h"
#include "os/clock.h"

enum {
	ROUNDS_PER_STEP = 8,
	SILENCE_MS = 20000, /* past a deadline or a cancellation */
	BACKLOG_MS = 2000,
	HEARTBEAT_MS = 20000,
	PATIENCE_MS = 120000, /* for work that has no deadline: opening, copying, removing */
};

void exchange_begin(sbx_call *call, const struct exchange_kind *kind, enum frame_type type,
                    codec_fn describe, const void *message, step_fn then)
{
	struct exchange *exchange = &call->exchange;
	struct channel *channel = &call->sandbox->channel;

	exchange->kind = kind;
	exchange->then = then;
	exchange->id = ++call->sandbox->last_id;
	exchange->cancel_sent = exchange->answered = false;
	exchange->writing = true;
	exchange->patience_ns = clock_after_ms(PATIENCE_MS);
	if (describe)
		message_send(channel, type, exchange->id, describe, message);
	else
		channel_add(channel, type, exchange->id, (struct bytes){0});
}

void exchange_prolong(sbx_call *call)
{
	struct exchange *exchange = &call->exchange;
	uint64_t until = clock_after_ms(exchange->kind->runs ? BACKLOG_MS : PATIENCE_MS);

	if (exchange->patience_ns && exchange->patience_ns < until)
		exchange->patience_ns = until;
}

void exchange_expect_within(sbx_call *call, uint64_t timeout_ns)
{
	call->exchange.patience_ns = timeout_ns ? clock_after_ms(SILENCE_MS) + timeout_ns : 0;
}

int exchange_unexpected(sbx_call *call)
{
	return fail_corrupt(&call->error, "a frame out of place");
}

static int take_acknowledgement(sbx_call *call, const struct frame *frame)
{
	return frame->type == FRAME_DONE ? 1 : exchange_unexpected(call);
}

const struct exchange_kind exchange_acknowledged = {.take = take_acknowledgement};

int exchange_ping(sbx_call *call, step_fn then)
{
	exchange_begin(call, &exchange_acknowledged, FRAME_PING, NULL, NULL, then);
	return 0;
}

static const struct exchange_kind dozing = {0};

static bool has_waited_enough(const sbx_call *call)
{
	uint64_t until_ns = call->exchange.awaited.until_ns;

	return call->exchange.awaited.is_met(call) || (until_ns && clock_now_ns() >= until_ns);
}

static int wake_up(sbx_call *call);

static int doze(sbx_call *call)
{
	struct exchange *exchange = &call->exchange;

	if (has_waited_enough(call))
		return exchange->awaited.then(call);
	exchange->kind = &dozing;
	exchange->then = wake_up;
	exchange->id = 0;
	exchange->writing = false;
	exchange->patience_ns =
		clock_sooner(exchange->awaited.until_ns, clock_after_ms(HEARTBEAT_MS));
	return 0;
}

/* A process may be silent for as long as it likes, so now and then the agent is asked. */
static int wake_up(sbx_call *call)
{
	return has_waited_enough(call) ? call->exchange.awaited.then(call)
	                               : exchange_ping(call, doze);
}

int exchange_await(sbx_call *call, condition_fn is_met, uint64_t until_ns, step_fn then)
{
	call->exchange.awaited.is_met = is_met;
	call->exchange.awaited.until_ns = until_ns;
	call->exchange.awaited.then = then;
	return doze(call);
}

static int give_up_on_agent(sbx_call *call)
{
	child_kill(&call->sandbox->deployment.link.child);
	error_format(&call->error, SBX_ESANDBOX, 0, "the sandbox stopped answering, and was ended");
	return sandbox_break(call->sandbox, &call->error);
}

static bool is_settled(const sbx_call *call)
{
	return ids_count(&call->sandbox->abandoned) == 0;
}

static int check_settled(sbx_call *call)
{
	return is_settled(call) ? call->first_step(call) : give_up_on_agent(call);
}

int exchange_settle(sbx_call *call)
{
	return exchange_await(call, is_settled, clock_after_ms(PATIENCE_MS), check_settled);
}

void exchange_cancel(sbx_call *call)
{
	struct exchange *exchange = &call->exchange;

	if (!exchange->kind || !exchange->id || exchange->cancel_sent || exchange->answered)
		return;
	exchange->cancel_sent = true;
	exchange->patience_ns = clock_after_ms(SILENCE_MS);
	channel_add(&call->sandbox->channel, FRAME_CANCEL, exchange->id, (struct bytes){0});
	/* A failure shows again at the next read. */
	channel_flush(&call->sandbox->channel, NULL);
}

static void end(sbx_call *call)
{
	if (call->exchange.kind && call->exchange.kind->end)
		call->exchange.kind->end(call);
	call->exchange.kind = NULL;
}

static void abandon_warm_compiler(struct sandbox *sandbox)
{
	warm_compiler_end(&sandbox->warm_compiler, &sandbox->channel);
	if (sandbox->warm_compiler.job_id)
		sandbox_abandon(sandbox, sandbox->warm_compiler.job_id);
}

void exchange_abort(sbx_call *call)
{
	const struct exchange *exchange = &call->exchange;

	exchange_cancel(call);
	if (exchange->kind && exchange->id && !exchange->answered)
		sandbox_abandon(call->sandbox, exchange->id);
	if (call->shortcut.asks)
		abandon_warm_compiler(call->sandbox);
	call->shortcut.asks = false;
	end(call);
}

static int finish(sbx_call *call)
{
	end(call);
	return call->exchange.then ? call->exchange.then(call) : 0;
}

/* It fails only if the stream is beyond use. A call's own failure is kept for its next step. */
static int give_to_call(sbx_call *call, const struct frame *frame, sbx_error *err)
{
	call->exchange.answered = frame_ends_job(frame->type);
	int code = frame->type == FRAME_ERROR ? error_copy(&call->error, err)
	                                      : call->exchange.kind->take(call, frame);

	if (code == SBX_ESANDBOX && frame->type != FRAME_ERROR)
		return error_copy(err, &call->error);
	if (code > 0)
		code = finish(call);
	if (code < 0) {
		exchange_abort(call);
		call->code = code;
	}
	return 0;
}

/* Fills in `err` in any case, and fails if the agent is exiting. */
static int read_failure(const struct frame *frame, sbx_error *err)
{
	struct failure failure = {0};
	AUTO_ARENA arena = {0};

	TRY(message_read(&failure, codec_failure, frame->body, &arena, err));
	error_format(err, -(int)failure.code, 0, "%s", failure.message);
	err->os_errno = (int)failure.os_errno;
	return failure.fatal ? err->code : 0;
}

static int take_frame(struct scheduler *scheduler, const sbx_call *self, const struct frame *frame,
                      sbx_error *err)
{
	if (frame->type == FRAME_ERROR)
		TRY(read_failure(frame, err));
	for (sbx_call *call = scheduler->calls; call; call = call->next) {
		if (!call->exchange.kind || !call->exchange.id || call->exchange.id != frame->id)
			continue;
		if (call != self)
			call_wake(call);
		return give_to_call(call, frame, err);
	}
	for (sbx_process *process = scheduler->sandbox->processes; process; process = process->next)
		if (process->job_id == frame->id)
			return process_take(process, scheduler, frame, err);
	if (frame->id && frame->id == scheduler->sandbox->warm_compiler.job_id)
		warm_compiler_take(&scheduler->sandbox->warm_compiler, &scheduler->sandbox->channel,
		                   frame);
	if (frame_ends_job(frame->type))
		ids_take(&scheduler->sandbox->abandoned, frame->id);
	return ports_take(scheduler->ports, frame, err);
}

/* 1 if anything came. All whole frames are taken, since no descriptor would tell of the rest. */
static int receive_frames(struct scheduler *scheduler, const sbx_call *self, sbx_error *err)
{
	struct channel *channel = &scheduler->sandbox->channel;
	struct frame frame;
	sbx_error error;
	int received = channel_fill(channel, &error), code = received;

	while (code > 0 && (code = channel_next(&frame, channel, &error)) > 0)
		code = take_frame(scheduler, self, &frame, &error) < 0 ? error.code : 1;
	if (code < 0) {
		sandbox_break(scheduler->sandbox, &error);
		return error_copy(err, &error);
	}
	for (sbx_call *call = scheduler->calls; received && call; call = call->next)
		if (call != self && call->exchange.kind == &dozing && has_waited_enough(call))
			call_wake(call);
	return received;
}

static void note_written(sbx_call *call)
{
	struct exchange *exchange = &call->exchange;

	if (!exchange->kind || !exchange->writing)
		return;
	(exchange->kind->wrote ? exchange->kind->wrote : exchange_prolong)(call);
	exchange->writing = channel_unsent(&call->sandbox->channel) > 0;
}

/* A write that fails is left to the read, which may learn why. */
static int flush(struct scheduler *scheduler, sbx_error *err)
{
	struct channel *channel = &scheduler->sandbox->channel;
	size_t unsent = channel_unsent(channel);

	if (channel_flush(channel, err) == SBX_ENOMEM)
		return sandbox_break(scheduler->sandbox, err);
	for (sbx_call *call = scheduler->calls; channel_unsent(channel) < unsent && call;
	     call = call->next)
		note_written(call);
	return 0;
}

/* 1 if there is more to write. */
static int send_frames(sbx_call *self)
{
	const struct exchange_kind *kind = self->exchange.kind;
	const struct channel *channel = &self->sandbox->channel;
	size_t before = channel_unsent(channel);
	int more = kind->feed && !self->exchange.cancel_sent ? kind->feed(self) : 0;

	TRY(more);
	self->exchange.writing |= channel_unsent(channel) > before;
	TRY(flush(self->scheduler, &self->error));
	return more || channel_unsent(channel) > 0;
}

void exchange_move_frames(struct scheduler *scheduler, bool readable)
{
	sbx_error error;

	if (!readable || receive_frames(scheduler, NULL, &error) >= 0)
		flush(scheduler, &error);
}

static bool is_overdue(const struct exchange *exchange)
{
	return exchange->patience_ns && clock_now_ns() >= exchange->patience_ns;
}

int exchange_advance(sbx_call *call)
{
	const struct exchange *exchange = &call->exchange;

	for (int round = 1; exchange->kind; round++) {
		if (call->sandbox->broken)
			return error_copy(&call->error, call->sandbox->broken);
		if (call->cancelled && !exchange->kind->runs) {
			exchange_abort(call);
			return call_report_cancelled(call);
		}
		if (call->cancelled)
			exchange_cancel(call);
		uint32_t id = exchange->id;
		int writing = send_frames(call),
		    received = writing < 0 ? writing
		                           : receive_frames(call->scheduler, call, &call->error);

		TRY(received);
		if (exchange->kind == &dozing && (has_waited_enough(call) || is_overdue(exchange)))
			TRY(finish(call));
		/* What was just taken may have made room for more input. */
		else if (exchange->kind && id == exchange->id &&
		         (!received || round >= ROUNDS_PER_STEP))
			return is_overdue(exchange) ? give_up_on_agent(call) : writing || received;
	}
	return call->code;
}
