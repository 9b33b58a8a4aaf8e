/* Turns: a fixed number of requests run, and a bounded number wait in order of arrival. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/queue.h>

struct queue {
	pthread_mutex_t lock;
	size_t max_running, max_waiting;
	size_t running, waiting;
	TAILQ_HEAD(, waiter) waiters;
};

enum turn {
	TURN_GIVEN,
	TURN_QUEUE_FULL,
	TURN_DISMISSED,
	TURN_ABANDONED
};

void queue_init(struct queue *queue, size_t max_running, size_t max_waiting);
/* Waits for a turn, or for an event on `stop`. A turn that is given ends with queue_leave(). */
enum turn queue_enter(struct queue *queue, struct pollfd stop);
void queue_leave(struct queue *queue);
/* Sends away those who wait, and lets nobody wait from now on. */
void queue_dismiss(struct queue *queue);
void queue_count(size_t *running, size_t *waiting, struct queue *queue);
