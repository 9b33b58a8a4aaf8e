/* Reading the clocks, and adding them up. */
#include "agent/system/cpu_usage.h"

#include "agent/system/proc_stat.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/posix/listing.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* What a process uses after the last look at it is not seen, so forking brings looks closer. */
enum {
	CALM_PAUSE_MS = 10,
	BUSY_PAUSE_MS = 1,
	BUSY_FOR_MS = 100,
	PAUSE_PER_COST = 20, /* which leaves the processor to the command */
	MAX_NEW_IDS = 1000
};

uint64_t cpu_usage_of(pid_t pid)
{
	struct timespec used = {0};
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) == 0)
		clock_gettime(clock, &used);
	return clock_ns_of(used);
}

struct cpu_usage *cpu_usage_find(const struct buffer *usages, pid_t pid)
{
	struct cpu_usage *all = (struct cpu_usage *)usages->data;

	for (size_t i = 0; i < usages->size / sizeof(*all); i++)
		if (all[i].pid == pid)
			return &all[i];
	return NULL;
}

/* A payload can widen its affinity, so ours is no bound. */
uint64_t cpu_usage_earliest(uint64_t ns)
{
	return clock_now_ns() + ns / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

/* A thread's id names no process's clock. Orphans come to us, or to one that we know. */
static void add_if_ours(struct cpu_tally *tally, pid_t pid)
{
	clockid_t clock;

	if (pid <= 1 || cpu_usage_find(&tally->usages, pid) ||
	    clock_getcpuclockid(pid, &clock) != 0)
		return;
	pid_t parent = proc_stat_of(pid).parent;
	if (parent == getpid() || cpu_usage_find(&tally->usages, parent))
		buffer_add(&tally->usages, &(struct cpu_usage){.pid = pid},
		           sizeof(struct cpu_usage));
}

/* An id is given out a moment before its process can be found, so two looks try each. */
static void add_newcomers(struct cpu_tally *tally)
{
	pid_t newest_id = proc_newest_id();

	if (newest_id >= tally->tried_twice && newest_id - tally->tried_twice <= MAX_NEW_IDS) {
		for (pid_t pid = tally->tried_twice + 1; pid <= newest_id; pid++)
			add_if_ours(tally, pid);
	} else {
		AUTO_LISTING *processes = tree_list(AT_FDCWD, "/proc");

		for (const struct dirent *entry; processes && (entry = tree_list_next(processes));)
			add_if_ours(tally, (pid_t)strtol(entry->d_name, NULL, 10));
	}
	if (newest_id != tally->tried_once)
		tally->busy_until_ns = clock_after_ms(BUSY_FOR_MS);
	tally->tried_twice = tally->tried_once;
	/* Where the newest id is not known, every look is a listing. */
	tally->tried_once = newest_id ? newest_id : tally->tried_once;
}

/* Only a process that is gone is forgotten, so that none counts twice. */
static void add_growth(struct cpu_tally *tally)
{
	struct cpu_usage *all = (struct cpu_usage *)tally->usages.data;
	size_t kept = 0;

	for (size_t i = 0; i < tally->usages.size / sizeof(*all); i++) {
		uint64_t ns = cpu_usage_of(all[i].pid);

		if (ns > all[i].ns) {
			tally->total_ns += ns - all[i].ns;
			all[i].ns = ns;
		}
		if (ns || kill(all[i].pid, 0) == 0 || errno != ESRCH)
			all[kept++] = all[i];
	}
	buffer_truncate(&tally->usages, kept * sizeof(*all));
}

static void plan_next_look(struct cpu_tally *tally)
{
	uint64_t now_ns = clock_now_ns(), own_ns = cpu_usage_of(0);
	uint64_t rested_ns = now_ns + (own_ns - tally->own_ns) * PAUSE_PER_COST;

	tally->own_ns = own_ns;
	tally->due_ns =
		clock_after_ms(now_ns < tally->busy_until_ns ? BUSY_PAUSE_MS : CALM_PAUSE_MS);
	if (rested_ns > tally->due_ns)
		tally->due_ns = rested_ns;
}

void cpu_tally_begin(struct cpu_tally *tally, pid_t first)
{
	*tally = (struct cpu_tally){.due_ns = clock_after_ms(CALM_PAUSE_MS),
	                            .own_ns = cpu_usage_of(0),
	                            .tried_once = first,
	                            .tried_twice = first};
	buffer_add(&tally->usages, &(struct cpu_usage){.pid = first}, sizeof(struct cpu_usage));
}

uint64_t cpu_tally_update(struct cpu_tally *tally)
{
	if (clock_now_ns() >= tally->due_ns) {
		add_newcomers(tally);
		add_growth(tally);
		plan_next_look(tally);
	}
	return tally->total_ns;
}
