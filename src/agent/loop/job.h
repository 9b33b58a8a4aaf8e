/*
 * A job is one thing that the agent is doing. It never waits: each step does what can be done now,
 * and says what the job is waiting for. The loop steps it again when any of that has happened.
 */
#pragma once

#include "protocol/messages.h"

#include <poll.h>
#include <sys/queue.h>

struct job;

enum {
	JOB_GOES_ON = 0,
	JOB_DONE = 1, /* it has sent its last frame */
	JOB_MAX_FDS = 8
};

/*
 * A kind leaves out what it has no use for. The first three return JOB_GOES_ON, JOB_DONE, or an
 * error, which ends the job too and is its last frame.
 */
struct job_kind {
	size_t size; /* of the kind's own struct, which begins with a struct job; or 0 for no more
	              */
	int (*begin)(struct job *job, struct bytes request, sbx_error *err);
	/* Takes a later frame, other than CANCEL. */
	int (*hear)(struct job *job, const struct frame *frame, sbx_error *err);
	int (*step)(struct job *job, sbx_error *err);
	/* Releases what it holds, however it ended. */
	void (*end)(struct job *job);
	/* For a service: a request is about to begin another job. */
	void (*notice)(struct job *job, enum frame_type request);
	bool may_park; /* it can be idle for long, and nobody else closes what it waits for */
};

struct waits_of_job {
	struct pollfd fds[JOB_MAX_FDS];
	size_t fd_count;
	uint64_t until_ns;
	bool for_room, for_others;
};

struct job {
	void *context; /* what its kind works on, from the table of kinds */
	struct arena arena;
	uint32_t id;     /* 0 for a service, which no request began */
	uint64_t serial; /* 1 for the first job that a request began, and so on */
	bool cancelled;

	/* The loop's */
	struct loop *loop;
	const struct job_kind *kind;
	TAILQ_ENTRY(job) link;
	struct waits_of_job waits, waited;
	struct channel outbox; /* frames that the stream had no room for */
	unsigned idle_rounds;
	bool due, done, parked;
};

/* These hold until the next step. A descriptor of -1 and a deadline of 0 are ignored. */
void job_wait_for(struct job *job, int fd, short events);
void job_wait_until(struct job *job, uint64_t deadline_ns);
/* Until job_has_room(). */
void job_wait_for_room(struct job *job);
/* Until anything has happened to any job. */
void job_wait_for_others(struct job *job);
/* Whether a descriptor that the last step waited for is ready. It says so only once. */
bool job_take_event(struct job *job, int fd);

/* Where to add the job's next frames. */
struct channel *job_channel(struct job *job);
/* Whether the library keeps up. A job that could send without end must heed this. */
bool job_has_room(const struct job *job);
void job_send(struct job *job, enum frame_type type, struct bytes body);
/* As many frames as it takes, which is none for no bytes. */
void job_send_chunks(struct job *job, enum frame_type type, struct bytes data);
void job_send_message(struct job *job, enum frame_type type, codec_fn describe,
                      const void *message);
/* Sends DONE, and returns JOB_DONE. */
int job_acknowledge(struct job *job);
/* For an error that leaves the sandbox beyond use: the agent exits after it. Returns `code`. */
int job_fatal(struct job *job, int code);

/* Adds a service, which ends when its step says so. NULL without memory. */
void *job_add_service(struct job *job, const struct job_kind *kind, void *context);
/* Has another job stepped in this round or the next. */
void job_wake(struct job *other);
/* The serial of the newest job. */
uint64_t job_newest_serial(const struct job *job);
/* How many other jobs that a request began are under way. */
size_t job_count_others(const struct job *job);
void job_cancel_others(struct job *job);
