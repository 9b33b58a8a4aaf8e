/* A process's or a thread's line in /proc. */
#pragma once

#include <sys/types.h>

struct proc_stat {
	char state; /* 'X' if it is gone */
	pid_t parent, group, session;
	pid_t foreground; /* the process group that has its terminal, or -1 */
};

/* `name` is an id in the directory /proc, or in a process's task directory. */
struct proc_stat proc_stat_read(int dir_fd, const char *name);
struct proc_stat proc_stat_of(pid_t pid);
/* The newest process or thread id of our PID namespace, or 0. */
pid_t proc_newest_id(void);
