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
 * What our descendants have been seen to use, which is never more than they did use. The kernel
 * keeps no sum for the children of a process that ignores SIGCHLD, so they are read as they run.
 */
struct cpu_tally {
	struct buffer usages; /* of those that were alive at the last look */
	uint64_t total_ns;
	uint64_t due_ns; /* of the next look; 0 if it has not begun */
	uint64_t busy_until_ns;
	uint64_t own_ns;               /* our own CPU time at the last look */
	pid_t tried_once, tried_twice; /* the newest ids at the last two looks */
};

/* Of all its threads and none of its children; 0 if it is gone. */
uint64_t cpu_usage_of(pid_t pid);
/* In an array of them; or NULL. */
struct cpu_usage *cpu_usage_find(const struct buffer *usages, pid_t pid);
/* A time before which this machine's processors cannot have spent that much. */
uint64_t cpu_usage_earliest(uint64_t ns);
/* `first` is our only child, and we are a subreaper. */
void cpu_tally_begin(struct cpu_tally *tally, pid_t first);
/* Looks at them, if that is due. Returns the total. */
uint64_t cpu_tally_update(struct cpu_tally *tally);
