/* The CPU time of processes, from their own clocks. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <sys/types.h>

struct cpu_usage {
	pid_t pid;
	uint64_t ns;
};

/*
 * What a family of processes has been seen to use, which is never more than it did use. The kernel
 * keeps no sum for the children of a process that ignores SIGCHLD, so they are read as they run.
 */
struct cpu_tally {
	struct buffer usages; /* of those that were alive at the last look */
	uint64_t total_ns, due_ns;
	uint64_t listing_due_ns; /* even if no id is new by then */
	pid_t newest_id;
};

/* Of all its threads and none of its children; 0 if it is gone. */
uint64_t cpu_usage_of(pid_t pid);
/* In an array of them; or NULL. */
struct cpu_usage *cpu_usage_find(const struct buffer *usages, pid_t pid);
/* A time before which this machine's processors cannot have spent that much. */
uint64_t cpu_usage_earliest(uint64_t ns);
/* If it is due, looks at `first` and at all that descend from `ancestor`. Returns the total. */
uint64_t cpu_tally_update(struct cpu_tally *tally, pid_t first, pid_t ancestor);
