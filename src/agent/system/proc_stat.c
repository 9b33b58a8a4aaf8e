/* Parsing it. The name comes before the state, and may have any character. */
#include "agent/system/proc_stat.h"

#include "os/fd.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LINE_BYTES = 4096
};

struct proc_stat proc_stat_read(int dir_fd, const char *name)
{
	AUTO_BUFFER line = {0};
	char path[2 * NAME_MAX];

	snprintf(path, sizeof(path), "%s/stat", name);
	file_read(&line, dir_fd, path, LINE_BYTES);
	const char *name_end = strrchr(buffer_text(&line), ')');
	if (!name_end || strlen(name_end) < strlen(") S 1"))
		return (struct proc_stat){.state = 'X'};
	char *at = (char *)name_end + 3;
	pid_t numbers[5];
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = (pid_t)strtol(at, &at, 10);
	return (struct proc_stat){name_end[2], numbers[0], numbers[1], numbers[2], numbers[4]};
}

struct proc_stat proc_stat_of(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	return proc_stat_read(AT_FDCWD, path);
}

pid_t proc_newest_id(void)
{
	AUTO_BUFFER load = {0};

	file_read(&load, AT_FDCWD, "/proc/loadavg", LINE_BYTES);
	const char *last = strrchr(buffer_text(&load), ' ');
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}
