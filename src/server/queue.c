/* Turns. Each waiter sleeps on a descriptor of its own, so it can watch its client as well. */
#include "server/queue.h"

#include "base/fd.h"

#include <sys/eventfd.h>

struct waiter {
	TAILQ_ENTRY(waiter) link;
	int wake_fd;
	enum turn answer; /* TURN_ABANDONED for as long as it is in line */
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
	struct waiter self = {.wake_fd = wake_fd, .answer = TURN_ABANDONED};
	struct pollfd fds[] = {{.fd = wake_fd, .events = POLLIN}, stop};

	if (wake_fd < 0)
		return TURN_QUEUE_FULL;
	TAILQ_INSERT_TAIL(&queue->waiters, &self, link);
	queue->waiting++;
	pthread_mutex_unlock(&queue->lock);
	TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1));
	pthread_mutex_lock(&queue->lock);
	if (self.answer != TURN_ABANDONED)
		return self.answer;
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

/* With the lock held. False if nobody waits. */
static bool answer_first(struct queue *queue, enum turn answer)
{
	struct waiter *first = TAILQ_FIRST(&queue->waiters);

	if (!first)
		return false;
	TAILQ_REMOVE(&queue->waiters, first, link);
	queue->waiting--;
	first->answer = answer;
	eventfd_write(first->wake_fd, 1);
	return true;
}

void queue_leave(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	/* The turn passes straight on, so that no newcomer can take it. */
	if (!answer_first(queue, TURN_GIVEN))
		queue->running--;
	pthread_mutex_unlock(&queue->lock);
}

void queue_dismiss(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->max_waiting = 0;
	while (answer_first(queue, TURN_DISMISSED))
		continue;
	pthread_mutex_unlock(&queue->lock);
}

void queue_count(size_t *running, size_t *waiting, struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	*running = queue->running;
	*waiting = queue->waiting;
	pthread_mutex_unlock(&queue->lock);
}
