/* Turns. Each waiter sleeps on a descriptor of its own, so it can watch its client as well. */
#include "server/queue.h"

#include "base/fd.h"

#include <sys/eventfd.h>

struct waiter {
	TAILQ_ENTRY(waiter) link;
	int wake_fd;
	bool has_turn;
};

void queue_init(struct queue *queue, size_t max_running, size_t max_waiting)
{
	*queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER,
	                        .max_running = max_running,
	                        .max_waiting = max_waiting};
	TAILQ_INIT(&queue->waiters);
}

/* With the lock held, which it gives up while it sleeps. */
static enum turn wait_in_line(struct queue *queue, struct pollfd stop)
{
	AUTO_CLOSE int wake_fd = eventfd(0, EFD_CLOEXEC);
	struct waiter self = {.wake_fd = wake_fd};
	struct pollfd fds[] = {{.fd = wake_fd, .events = POLLIN}, stop};

	if (wake_fd < 0)
		return TURN_QUEUE_FULL;
	TAILQ_INSERT_TAIL(&queue->waiters, &self, link);
	queue->waiting++;
	pthread_mutex_unlock(&queue->lock);
	TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1));
	pthread_mutex_lock(&queue->lock);
	if (self.has_turn)
		return TURN_GIVEN;
	TAILQ_REMOVE(&queue->waiters, &self, link);
	queue->waiting--;
	return TURN_ABANDONED;
}

enum turn queue_enter(struct queue *queue, struct pollfd stop)
{
	enum turn turn = TURN_GIVEN;

	pthread_mutex_lock(&queue->lock);
	if (queue->running < queue->max_running)
		queue->running++;
	else if (queue->waiting < queue->max_waiting)
		turn = wait_in_line(queue, stop);
	else
		turn = TURN_QUEUE_FULL;
	pthread_mutex_unlock(&queue->lock);
	return turn;
}

void queue_leave(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct waiter *next = TAILQ_FIRST(&queue->waiters);
	if (next) {
		/* The turn passes straight on, so that no newcomer can take it. */
		TAILQ_REMOVE(&queue->waiters, next, link);
		queue->waiting--;
		next->has_turn = true;
		eventfd_write(next->wake_fd, 1);
	} else {
		queue->running--;
	}
	pthread_mutex_unlock(&queue->lock);
}

void queue_count(size_t *running, size_t *waiting, struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	*running = queue->running;
	*waiting = queue->waiting;
	pthread_mutex_unlock(&queue->lock);
}
