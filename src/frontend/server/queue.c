/* Turns. Each waiter sleeps on a descriptor of its own, so it can watch its client as well. */
#include "frontend/server/queue.h"

#include "os/clock.h"
#include "os/fd.h"

#include <sys/eventfd.h>

enum {
	MAX_UNSENT_BYTES = 128 << 20,
	BACKLOG_MS = 3000,
};

struct waiter {
	TAILQ_ENTRY(waiter) link;
	struct ticket *ticket;
	int wake_fd;
	uint64_t backlog_ns; /* from when on its wait is a long one */
	enum turn answer;    /* TURN_ABANDONED for as long as it is in line */
};

void queue_init(struct queue *queue, size_t workers, size_t max_asleep, size_t max_waiting)
{
	*queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER,
	                        .workers = workers,
	                        .max_asleep = max_asleep,
	                        .max_waiting = max_waiting};
	TAILQ_INIT(&queue->waiters);
}

static bool has_room(const struct queue *queue)
{
	const struct load *load = &queue->load;

	return load->running - load->asleep < queue->workers &&
	       load->running < queue->workers + queue->max_asleep &&
	       load->unsent_bytes < MAX_UNSENT_BYTES;
}

static void leave_line(struct queue *queue, struct waiter *waiter)
{
	TAILQ_REMOVE(&queue->waiters, waiter, link);
	queue->load.waiting--;
}

static void answer_waiter(struct queue *queue, struct waiter *waiter, enum turn answer)
{
	leave_line(queue, waiter);
	waiter->answer = answer;
	eventfd_write(waiter->wake_fd, 1);
}

static bool is_held_back(const struct ticket *ticket)
{
	return ticket->gate && *ticket->gate == GATE_HELD;
}

/* The first who waits for nothing but room, or NULL. */
static struct waiter *next_in_line(const struct queue *queue)
{
	struct waiter *waiter = TAILQ_FIRST(&queue->waiters);

	while (waiter && is_held_back(waiter->ticket))
		waiter = TAILQ_NEXT(waiter, link);
	return waiter;
}

static void give_turn(struct queue *queue, struct ticket *ticket)
{
	queue->load.running++;
	ticket->holds_gate = ticket->gate && *ticket->gate == GATE_FREE;
	if (ticket->holds_gate)
		*ticket->gate = GATE_HELD;
}

static uint64_t deadline_of(const struct ticket *ticket)
{
	bool is_spared = ticket->deadline_ns && ticket->gate && *ticket->gate != GATE_FREE;

	return ticket->deadline_ns + (is_spared ? ticket->spared_ns : 0);
}

/* Room passes straight on to those who wait, so that no newcomer can take it. */
static void admit_and_unlock(struct queue *queue)
{
	for (struct waiter *next; has_room(queue) && (next = next_in_line(queue));) {
		give_turn(queue, next->ticket);
		answer_waiter(queue, next, TURN_GIVEN);
	}
	pthread_mutex_unlock(&queue->lock);
}

/* With the lock held, which it gives up while it sleeps. */
static enum turn wait_in_line(struct queue *queue, struct ticket *ticket)
{
	AUTO_CLOSE int wake_fd = eventfd(0, EFD_CLOEXEC);
	struct waiter self = {.ticket = ticket,
	                      .wake_fd = wake_fd,
	                      .backlog_ns = clock_after_ms(BACKLOG_MS),
	                      .answer = TURN_ABANDONED};
	struct awaited fds[] = {{wake_fd, WAIT_READ}, ticket->stop};

	if (wake_fd < 0)
		return TURN_QUEUE_FULL;
	TAILQ_INSERT_TAIL(&queue->waiters, &self, link);
	queue->load.waiting++;
	for (int ready = 0; ready == 0 && clock_ms_until(deadline_of(ticket)) != 0;) {
		uint64_t deadline_ns = deadline_of(ticket);

		pthread_mutex_unlock(&queue->lock);
		ready = wait_any(fds, ARRAY_SIZE(fds), deadline_ns);
		pthread_mutex_lock(&queue->lock);
	}
	if (self.answer != TURN_ABANDONED)
		return self.answer;
	leave_line(queue, &self);
	return fds[1].ready ? TURN_ABANDONED : TURN_TOO_LATE;
}

/* One who may not wait passes even a gate that is held. */
enum turn queue_enter(struct queue *queue, struct ticket *ticket)
{
	enum turn turn = TURN_GIVEN;

	pthread_mutex_lock(&queue->lock);
	bool may_wait = queue->load.waiting < queue->max_waiting;
	if (has_room(queue) && !(may_wait && is_held_back(ticket)))
		give_turn(queue, ticket);
	else if (may_wait)
		turn = wait_in_line(queue, ticket);
	else
		turn = TURN_QUEUE_FULL;
	pthread_mutex_unlock(&queue->lock);
	return turn;
}

void queue_release_gate(struct queue *queue, struct ticket *ticket, enum gate state)
{
	if (!ticket->holds_gate)
		return;
	pthread_mutex_lock(&queue->lock);
	ticket->holds_gate = false;
	*ticket->gate = state;
	admit_and_unlock(queue);
}

void queue_mark_asleep(struct queue *queue, bool asleep)
{
	pthread_mutex_lock(&queue->lock);
	if (asleep)
		queue->load.asleep++;
	else
		queue->load.asleep--;
	admit_and_unlock(queue);
}

void queue_leave(struct queue *queue, size_t answer_bytes)
{
	pthread_mutex_lock(&queue->lock);
	queue->load.running--;
	queue->load.unsent_bytes += answer_bytes;
	admit_and_unlock(queue);
}

void queue_forget_answer(struct queue *queue, size_t answer_bytes)
{
	pthread_mutex_lock(&queue->lock);
	queue->load.unsent_bytes -= answer_bytes;
	admit_and_unlock(queue);
}

void queue_dismiss(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->max_waiting = 0;
	while (queue->load.waiting)
		answer_waiter(queue, TAILQ_FIRST(&queue->waiters), TURN_DISMISSED);
	pthread_mutex_unlock(&queue->lock);
}

struct load queue_load(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct load load = queue->load;
	pthread_mutex_unlock(&queue->lock);
	return load;
}

bool queue_has_backlog(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	const struct waiter *first = next_in_line(queue);
	bool is_full = !has_room(queue) && queue->load.waiting >= queue->max_waiting;
	bool is_slow = first && clock_now_ns() >= first->backlog_ns;
	pthread_mutex_unlock(&queue->lock);
	return is_full || is_slow;
}
