/* Reading the CPU clocks of a jail's processes. */
#include "agent/boundary/cpu_budget.h"

#include "agent/boundary/orders.h"
#include "agent/system/cpu_usage.h"
#include "os/fd.h"
#include "os/posix/listing.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
	SHORTEST_CHECK_NS = 5000000
};

static bool next_usage(struct cpu_usage *usage, DIR *processes)
{
	for (const struct dirent *entry; processes && (entry = tree_list_next(processes));) {
		usage->pid = (pid_t)strtol(entry->d_name, NULL, 10);
		usage->ns = usage->pid > 1 ? cpu_usage_of(usage->pid) : 0;
		if (usage->ns)
			return true;
	}
	return false;
}

void cpu_budget_renew(struct cpu_budget *budget, uint64_t limit_ns)
{
	AUTO_LISTING *processes = tree_list(AT_FDCWD, "/proc");

	budget->limit_ns = limit_ns;
	buffer_truncate(&budget->used, 0);
	for (struct cpu_usage usage = {0}; next_usage(&usage, processes);)
		buffer_add(&budget->used, &usage, sizeof(usage));
}

static uint64_t used_this_cell(const struct cpu_budget *budget, const struct cpu_usage *now)
{
	const struct cpu_usage *before = cpu_usage_find(&budget->used, now->pid);

	return before && before->ns <= now->ns ? now->ns - before->ns : now->ns;
}

uint64_t cpu_budget_enforce(const struct cpu_budget *budget)
{
	uint64_t most_ns = 0;

	AUTO_LISTING *processes = tree_list(AT_FDCWD, "/proc");
	for (struct cpu_usage usage; next_usage(&usage, processes);) {
		uint64_t used_ns = used_this_cell(budget, &usage);

		if (used_ns < budget->limit_ns) {
			most_ns = used_ns > most_ns ? used_ns : most_ns;
			continue;
		}
		/* Waiting for an agent that does not read would lift the limit. */
		send(CONTROL_FD, &(struct notice){.type = NOTICE_OVER_CPU}, sizeof(struct notice),
		     MSG_DONTWAIT | MSG_NOSIGNAL);
		kill(usage.pid, SIGKILL);
	}
	return cpu_usage_earliest(budget->limit_ns - most_ns) + SHORTEST_CHECK_NS;
}
