/* Turns: a fixed number of requests run, and a bounded number wait in order of arrival. */
#pragma once

#include "os/wait.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct load {
	size_t running;
	size_t asleep; /* those of the running that hold no worker */
	size_t waiting;
	size_t unsent_bytes; /* of answers that their clients have yet to take */
};

struct queue {
	pthread_mutex_t lock;
	size_t workers, max_asleep, max_waiting;
	struct load load;
	TAILQ_HEAD(, waiter) waiters;
};

enum turn {
	TURN_GIVEN,
	TURN_QUEUE_FULL,
	TURN_DISMISSED,
	TURN_TOO_LATE,
	TURN_ABANDONED
};

/* Of the requests that have one gate, the first goes ahead, and the others wait until it opens. */
enum gate {
	GATE_FREE,
	GATE_HELD,
	GATE_OPEN
};

struct ticket {
	struct awaited stop;
	uint64_t deadline_ns; /* or 0 */
	enum gate *gate;      /* or NULL */
	uint64_t spared_ns;   /* how much later it may start, once another has gone ahead */
	bool holds_gate;      /* it is the one that goes ahead */
};

void queue_init(struct queue *queue, size_t workers, size_t max_asleep, size_t max_waiting);
/* Waits for a turn, `stop` to be ready, or the deadline. A given turn ends with queue_leave(). */
enum turn queue_enter(struct queue *queue, struct ticket *ticket);
/* If the ticket holds its gate: opens that, or frees it for the next to go ahead. */
void queue_release_gate(struct queue *queue, struct ticket *ticket, enum gate state);
/* A run gives up its worker, or takes one back even if none is free. It must leave awake. */
void queue_mark_asleep(struct queue *queue, bool asleep);
/* The answer holds up later turns, if there are too many bytes, until queue_forget_answer(). */
void queue_leave(struct queue *queue, size_t answer_bytes);
void queue_forget_answer(struct queue *queue, size_t answer_bytes);
/* Sends away those who wait, and lets nobody wait from now on. */
void queue_dismiss(struct queue *queue);
struct load queue_load(struct queue *queue);
/* Whether a newcomer would be sent away, or wait behind one who has waited for long. */
bool queue_has_backlog(struct queue *queue);
