/* Reading the scheduler's figures. What is not seen counts against the command. */
#include "agent/system/waits.h"

#include "agent/system/proc_stat.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/posix/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LINE_BYTES = 256,
	IDLE_SHARE = 10
};

struct thread {
	long id;
	bool sleeps;
	int64_t ran_ns, queued_ns;
	int64_t waited_ns; /* queued, less all that the command's other threads ran meanwhile */
};

static size_t count_of(const struct buffer *threads)
{
	return threads->size / sizeof(struct thread);
}

static int by_id(const void *a, const void *b)
{
	return (int)(((const struct thread *)a)->id - ((const struct thread *)b)->id);
}

static void add_threads(struct buffer *threads, const char *pid)
{
	char path[2 * NAME_MAX];

	snprintf(path, sizeof(path), "/proc/%s/task", pid);
	AUTO_LISTING *tasks = tree_list(AT_FDCWD, path);
	for (const struct dirent *entry; tasks && (entry = tree_list_next(tasks));) {
		struct thread thread = {.id = strtol(entry->d_name, NULL, 10)};
		AUTO_BUFFER line = {0};
		char *rest;

		snprintf(path, sizeof(path), "%s/schedstat", entry->d_name);
		if (file_read(&line, dirfd(tasks), path, LINE_BYTES) < 0)
			continue;
		thread.ran_ns = strtoll(buffer_text(&line), &rest, 10);
		thread.queued_ns = strtoll(rest, NULL, 10);
		thread.sleeps = strchr("STtZ", proc_stat_read(dirfd(tasks), entry->d_name).state);
		buffer_add(threads, &thread, sizeof(thread));
	}
}

/* Returns the newest process or thread id of our PID namespace, read last, or 0. */
static long list_threads(struct buffer *threads)
{
	AUTO_LISTING *processes = tree_list(AT_FDCWD, "/proc");

	for (const struct dirent *entry; processes && (entry = tree_list_next(processes));)
		if (strtol(entry->d_name, NULL, 10) > 1)
			add_threads(threads, entry->d_name);
	if (threads->size > 0)
		qsort(threads->data, count_of(threads), sizeof(struct thread), by_id);
	return threads->failed ? 0 : proc_newest_id();
}

void waits_begin(struct waits *waits)
{
	buffer_free(&waits->threads);
	*waits = (struct waits){0};
	waits->last_pid = list_threads(&waits->threads);
	waits->began_ns = waits->seen_ns = clock_now_ns();
}

/* A new thread carries on from what the command has waited so far. */
static struct thread last_seen(const struct waits *waits, const struct thread *thread)
{
	const struct thread *known =
		waits->threads.size ? bsearch(thread, waits->threads.data,
	                                      count_of(&waits->threads), sizeof(*thread), by_id)
				    : NULL;

	return known ? *known : (struct thread){.waited_ns = (int64_t)waits->waited_ns};
}

static void add_interval(struct waits *waits, struct thread *threads, size_t count)
{
	int64_t ran_ns = 0, most_ns = (int64_t)waits->waited_ns;

	for (size_t i = 0; i < count; i++)
		ran_ns += threads[i].ran_ns - last_seen(waits, &threads[i]).ran_ns;
	for (struct thread *now = threads; now < threads + count; now++) {
		const struct thread then = last_seen(waits, now);
		int64_t others_ran_ns = ran_ns - (now->ran_ns - then.ran_ns);

		now->waited_ns = then.waited_ns + now->queued_ns - then.queued_ns - others_ran_ns;
		most_ns = now->waited_ns > most_ns ? now->waited_ns : most_ns;
	}
	waits->busy_ns += (uint64_t)ran_ns;
	waits->waited_ns = (uint64_t)most_ns;
}

/* A thread that has ended took its figures with it, and may have run all the while. */
static void skip_interval(struct waits *waits, struct thread *threads, size_t count, uint64_t ns)
{
	for (size_t i = 0; i < count; i++)
		threads[i].waited_ns = (int64_t)waits->waited_ns;
	waits->busy_ns += ns;
}

/* CPU time alone would not do: on a busy host, a thread that wants a processor may get none. */
static bool all_sleep(const struct buffer *threads)
{
	for (size_t i = 0; i < count_of(threads); i++)
		if (!((const struct thread *)threads->data)[i].sleeps)
			return false;
	return true;
}

uint64_t waits_measure(struct waits *waits)
{
	struct buffer list = {0};
	long last_pid = list_threads(&list);
	struct thread *threads = (struct thread *)list.data;
	size_t count = count_of(&list);
	uint64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - waits->began_ns;
	bool none_ended = last_pid && waits->last_pid && last_pid >= waits->last_pid &&
	                  count == count_of(&waits->threads) + (size_t)(last_pid - waits->last_pid);

	uint64_t busy_before_ns = waits->busy_ns;

	if (none_ended)
		add_interval(waits, threads, count);
	else
		skip_interval(waits, threads, count, now_ns - waits->seen_ns);
	/* Where threads have ended, their time is not known, and two looks have to do. */
	waits->asleep =
		all_sleep(&list) && (none_ended ? waits->busy_ns - busy_before_ns <
	                                                  (now_ns - waits->seen_ns) / IDLE_SHARE
	                                        : all_sleep(&waits->threads));
	buffer_free(&waits->threads);
	waits->threads = list;
	waits->last_pid = last_pid;
	waits->seen_ns = now_ns;

	uint64_t idle_ns = elapsed_ns > waits->busy_ns ? elapsed_ns - waits->busy_ns : 0;
	return waits->waited_ns < idle_ns ? waits->waited_ns : idle_ns;
}
