/* One round: take the frames that came, step the jobs that are due, write, and wait. */
#include "agent/loop/loop.h"

#include "agent/loop/parking.h"
#include "agent/system/process.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/wait.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
	LAST_WORDS_MS = 2000
};

enum own_fd {
	OWN_IN,
	OWN_OUT,
	OWN_SIGNALS,
	OWN_PARKING,
	OWN_COUNT
};

/* SIGPIPE is blocked, not ignored, so that no payload inherits it ignored. */
static int take_signals(struct loop *loop)
{
	static const int taken[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
	sigset_t signals;

	signals_reset();
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(&signals, taken[i]);
	loop->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	return loop->signal_fd < 0 ? -1 : sigprocmask(SIG_SETMASK, &signals, NULL);
}

int loop_init(struct loop *loop, sbx_error *err)
{
	*loop = (struct loop){.channel = {.in_fd = STDIN_FILENO,
	                                  .out_fd = STDOUT_FILENO,
	                                  .max_body_bytes = FRAME_MAX_TO_AGENT},
	                      .parking_fd = -1};
	TAILQ_INIT(&loop->jobs);
	if (take_signals(loop) < 0 || fd_set_nonblocking(STDIN_FILENO) < 0 ||
	    fd_set_nonblocking(STDOUT_FILENO) < 0)
		return fail_errno(err, SBX_ESANDBOX, "start the agent");
	return 0;
}

static void send_failure(struct channel *channel, uint32_t id, const sbx_error *err, bool fatal)
{
	const struct failure failure = {(uint32_t)-err->code, (uint32_t)err->os_errno,
	                                ERROR_MARKED(err), fatal};

	message_send(channel, FRAME_ERROR, id, codec_failure, &failure);
}

void loop_say_last_words(struct loop *loop, const sbx_error *err)
{
	send_failure(&loop->channel, loop->newest_id, err, true);
	channel_drain(&loop->channel, clock_after_ms(LAST_WORDS_MS), NULL);
}

static struct job *add_job(struct loop *loop, const struct job_kind *kind, void *context)
{
	struct job *job = calloc(1, kind->size ? kind->size : sizeof(*job));

	if (!job)
		return NULL;
	*job = (struct job){.context = context, .loop = loop, .kind = kind, .due = true};
	TAILQ_INSERT_HEAD(&loop->jobs, job, link);
	return job;
}

int loop_add_service(struct loop *loop, const struct job_kind *kind, void *context, sbx_error *err)
{
	return add_job(loop, kind, context) ? 0 : fail_memory(err);
}

void *job_add_service(struct job *job, const struct job_kind *kind, void *context)
{
	return add_job(job->loop, kind, context);
}

/* Acts on what one of a job's functions returned. It fails only if the agent must end. */
static int settle(struct job *job, int code, const sbx_error *err)
{
	struct loop *loop = job->loop;

	if (code == JOB_GOES_ON)
		return 0;
	/* Without memory, a command that runs could not be seen through. */
	if (code < 0 && (loop->ending || code == SBX_ENOMEM || !job->id))
		return code;
	if (code < 0)
		send_failure(job_channel(job), job->id, err, false);
	if (job->kind->end)
		job->kind->end(job);
	arena_free(&job->arena);
	job->waits = (struct waits_of_job){0};
	job->done = true;
	loop->under_way -= job->id != 0;
	return 0;
}

static int begin_job(struct loop *loop, const struct job_row *row, const struct frame *frame,
                     sbx_error *err)
{
	struct job *job;

	for (job = TAILQ_FIRST(&loop->jobs); job; job = TAILQ_NEXT(job, link))
		if (job->kind->notice)
			job->kind->notice(job, row->request);
	job = add_job(loop, row->kind, row->context);
	if (!job)
		return fail_memory(err);
	job->id = loop->newest_id = frame->id;
	job->serial = ++loop->serial;
	loop->under_way++;
	return row->kind->begin ? settle(job, row->kind->begin(job, frame->body, err), err) : 0;
}

/* Input, data or a cancellation may still arrive for a job that is over. */
static int take_frame(struct loop *loop, const struct frame *frame, sbx_error *err)
{
	struct job *job = TAILQ_FIRST(&loop->jobs);

	if (frame->id == 0)
		return fail(err, SBX_ESANDBOX, "the agent got a frame that names no job");
	/* No job, since those count as work that may have changed a file. */
	if (frame->type == FRAME_PING) {
		channel_add(&loop->channel, FRAME_DONE, frame->id, (struct bytes){0});
		return 0;
	}
	for (const struct job_row *row = loop->rows; row->kind; row++)
		if (row->request == frame->type)
			return begin_job(loop, row, frame, err);
	while (job && (job->id != frame->id || job->done))
		job = TAILQ_NEXT(job, link);
	if (!job)
		return 0;
	parking_release(loop->parking_fd, job);
	job->due = true;
	job->cancelled |= frame->type == FRAME_CANCEL;
	return job->kind->hear && !job->cancelled
	               ? settle(job, job->kind->hear(job, frame, err), err)
	               : 0;
}

static int take_frames(struct loop *loop, sbx_error *err)
{
	struct frame frame;
	int found;

	while ((found = channel_next(&frame, &loop->channel, err)) > 0)
		TRY(take_frame(loop, &frame, err));
	return found;
}

static int step_jobs(struct loop *loop, bool followers, sbx_error *err)
{
	for (struct job *job = TAILQ_FIRST(&loop->jobs); job; job = TAILQ_NEXT(job, link)) {
		if (job->done || !(followers ? job->waits.for_others : job->due))
			continue;
		parking_release(loop->parking_fd, job);
		job->due = false;
		job->waited = job->waits;
		job->waits = (struct waits_of_job){0};
		TRY(settle(job, job->kind->step(job, err), err));
	}
	return 0;
}

/* A job that has had its chunk goes to the back. One that is done goes once all is sent. */
static void share_stream(struct loop *loop)
{
	struct job *last = TAILQ_LAST(&loop->jobs, job_list);

	for (struct job *job, *next = TAILQ_FIRST(&loop->jobs); (job = next);) {
		bool sends = channel_unsent(&job->outbox) > 0 &&
		             channel_unsent(&loop->channel) < FRAME_CHUNK_BYTES;

		next = job == last ? NULL : TAILQ_NEXT(job, link);
		if (sends) {
			channel_move(&loop->channel, &job->outbox);
			TAILQ_REMOVE(&loop->jobs, job, link);
			TAILQ_INSERT_TAIL(&loop->jobs, job, link);
		}
		loop->channel.out.failed |= job->outbox.out.failed;
		if (job->done && channel_unsent(&job->outbox) == 0) {
			TAILQ_REMOVE(&loop->jobs, job, link);
			channel_free(&job->outbox);
			free(job);
		}
	}
}

/* Those that write straight to the stream when it has room take turns at being first. */
static void rotate_writers(struct loop *loop)
{
	struct job *job = TAILQ_FIRST(&loop->jobs);

	while (job && !job->waits.for_room)
		job = TAILQ_NEXT(job, link);
	if (job && !job_has_room(job)) {
		TAILQ_REMOVE(&loop->jobs, job, link);
		TAILQ_INSERT_TAIL(&loop->jobs, job, link);
	}
}

static int write_frames(struct loop *loop, sbx_error *err)
{
	TRY(channel_flush(&loop->channel, err));
	share_stream(loop);
	return 0;
}

static int take_signal(struct loop *loop, sbx_error *err)
{
	struct signalfd_siginfo info;

	if (read(loop->signal_fd, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD)
		return fail(err, SBX_ESANDBOX, "the sandbox was ended by signal %u",
		            info.ssi_signo);
	while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
		continue;
	return 0;
}

static bool is_due(const struct job *job, uint64_t now_ns)
{
	return !job->done && (job->due || (job->waits.for_room && job_has_room(job)) ||
	                      (job->waits.until_ns && job->waits.until_ns <= now_ns));
}

/* Lists all that anyone waits for in loop->polled, and returns the first deadline. */
static uint64_t gather_waits(struct loop *loop)
{
	const struct channel *channel = &loop->channel;
	const struct pollfd own[OWN_COUNT] = {
		[OWN_IN] = {.fd = channel->in_fd, .events = POLLIN},
		[OWN_OUT] = {.fd = channel_unsent(channel) ? channel->out_fd : -1,
	                     .events = POLLOUT},
		[OWN_SIGNALS] = {.fd = loop->signal_fd, .events = POLLIN},
		[OWN_PARKING] = {.fd = loop->parking_fd, .events = POLLIN},
	};
	uint64_t until_ns = 0;

	buffer_truncate(&loop->polled, 0);
	buffer_add(&loop->polled, own, sizeof(own));
	for (struct job *job = TAILQ_FIRST(&loop->jobs); job; job = TAILQ_NEXT(job, link)) {
		if (!job->parked)
			buffer_add(&loop->polled, job->waits.fds,
			           job->waits.fd_count * sizeof(*own));
		until_ns = clock_sooner(until_ns,
		                        is_due(job, 0) ? WAIT_NOT_AT_ALL : job->waits.until_ns);
	}
	return until_ns;
}

static void hand_out_events(struct loop *loop, const struct pollfd *events)
{
	uint64_t now_ns = clock_now_ns();

	for (struct job *job = TAILQ_FIRST(&loop->jobs); job; job = TAILQ_NEXT(job, link)) {
		job->due = is_due(job, now_ns);
		for (size_t i = 0; !job->parked && i < job->waits.fd_count; i++)
			job->due |= (job->waits.fds[i].revents = events++->revents) != 0;
		if (!job->due)
			parking_note_idle(&loop->parking_fd, job);
	}
}

static int wait_once(struct loop *loop, sbx_error *err)
{
	uint64_t until_ns = gather_waits(loop), now_ns = clock_now_ns();
	const struct timespec left = clock_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
	struct pollfd *all = (struct pollfd *)loop->polled.data;

	if (loop->polled.failed)
		return fail_memory(err);
	if (ppoll(all, loop->polled.size / sizeof(*all), until_ns ? &left : NULL, NULL) < 0 &&
	    errno != EINTR)
		return fail_errno(err, SBX_ESANDBOX, "wait in the agent");
	hand_out_events(loop, all + OWN_COUNT);
	if (all[OWN_PARKING].revents)
		parking_release_ready(loop->parking_fd);
	if (all[OWN_SIGNALS].revents)
		TRY(take_signal(loop, err));
	if (all[OWN_OUT].revents)
		TRY(write_frames(loop, err));
	return all[OWN_IN].revents ? channel_fill(&loop->channel, err) : 0;
}

int loop_receive(struct frame *frame, struct loop *loop, sbx_error *err)
{
	int found;

	while ((found = channel_next(frame, &loop->channel, err)) == 0)
		TRY(wait_once(loop, err));
	TRY(found);
	loop->newest_id = frame->id;
	return 0;
}

/* Results go out before the followers step, since those work ahead for the next request. */
static int run_round(struct loop *loop, sbx_error *err)
{
	TRY(take_frames(loop, err));
	TRY(step_jobs(loop, false, err));
	rotate_writers(loop);
	TRY(write_frames(loop, err));
	TRY(step_jobs(loop, true, err));
	TRY(write_frames(loop, err));
	return wait_once(loop, err);
}

void loop_end_jobs(struct loop *loop)
{
	for (struct job *job = TAILQ_FIRST(&loop->jobs); job; job = TAILQ_NEXT(job, link))
		if (job->id && !job->done)
			settle(job, JOB_DONE, NULL);
}

int loop_run(struct loop *loop, const struct job_row *rows, const struct frame *first,
             sbx_error *err)
{
	loop->rows = rows;
	TRY(take_frame(loop, first, err));
	for (;;)
		TRY(run_round(loop, err));
}
