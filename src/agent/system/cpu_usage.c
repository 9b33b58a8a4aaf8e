/* Reading the clocks, and adding them up. */
#include "agent/system/cpu_usage.h"

#include "agent/system/family.h"
#include "agent/system/proc_stat.h"
#include "os/clock.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* A process's time after the last look at it is not seen. A short case ends before the first. */
enum {
	ALONE_MS = 10,
	FORKED_MS = 1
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

static void add_newcomers(struct cpu_tally *tally, pid_t first, pid_t ancestor)
{
	AUTO_BUFFER family = {0};
	pid_t newest_id = proc_newest_id();

	if (newest_id == tally->newest_id && clock_now_ns() < tally->listing_due_ns)
		return;
	tally->newest_id = newest_id;
	tally->listing_due_ns = clock_after_ms(ALONE_MS);
	buffer_add(&family, &first, sizeof(first));
	family_list(&family, ancestor);
	for (size_t i = 0; i < family.size / sizeof(pid_t); i++) {
		struct cpu_usage usage = {.pid = ((const pid_t *)family.data)[i]};

		if (!cpu_usage_find(&tally->usages, usage.pid))
			buffer_add(&tally->usages, &usage, sizeof(usage));
	}
}

/* A listing can miss a process. Only one that is gone is forgotten, so none counts twice. */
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

uint64_t cpu_tally_update(struct cpu_tally *tally, pid_t first, pid_t ancestor)
{
	if (clock_now_ns() < tally->due_ns)
		return tally->total_ns;
	if (tally->due_ns) {
		add_newcomers(tally, first, ancestor);
		add_growth(tally);
	}
	bool is_alone = !tally->due_ns || tally->newest_id == first;
	tally->due_ns = clock_after_ms(is_alone ? ALONE_MS : FORKED_MS);
	return tally->total_ns;
}
