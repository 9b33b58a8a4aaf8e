/* Finding them in /proc. Parents stop first and go on last, so that no shell sees its job stopped.
 */
#include "agent/system/family.h"

#include "agent/system/proc_stat.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/posix/listing.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* One that is slower to stop is in a system call, and runs no more of its own code. */
	PATIENCE_MS = 2000,
	DYING_MS = 1000, /* less than the agent waits for an init */
	RETRY_US = 500
};

struct kin {
	pid_t pid;
	struct proc_stat stat;
};

static bool has_pid(const struct buffer *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->size / sizeof(pid); i++)
		if (((const pid_t *)pids->data)[i] == pid)
			return true;
	return false;
}

static size_t count_of(const struct buffer *family)
{
	return family->size / sizeof(struct kin);
}

static const struct kin *member(const struct buffer *family, size_t index)
{
	return (const struct kin *)family->data + index;
}

/* Each comes after its parent, and we ourselves come first. */
static void list_family(struct buffer *family)
{
	AUTO_LISTING *processes = tree_list(AT_FDCWD, "/proc");
	AUTO_BUFFER all = {0};

	for (const struct dirent *entry; processes && (entry = tree_list_next(processes));) {
		struct kin kin = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};

		if (kin.pid <= 0)
			continue;
		kin.stat = proc_stat_read(dirfd(processes), entry->d_name);
		buffer_add(&all, &kin, sizeof(kin));
	}
	buffer_add(family, &(struct kin){.pid = getpid()}, sizeof(struct kin));
	for (size_t at = 0; at < count_of(family) && at <= count_of(&all); at++)
		for (size_t i = 0; i < count_of(&all); i++)
			if (member(&all, i)->stat.parent == member(family, at)->pid)
				buffer_add(family, member(&all, i), sizeof(struct kin));
}

/* Whether each of its threads is in one of these states. */
static bool has_only(pid_t pid, const char *states)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	AUTO_LISTING *threads = tree_list(AT_FDCWD, path);
	for (const struct dirent *entry; threads && (entry = tree_list_next(threads));)
		if (!strchr(states, proc_stat_read(dirfd(threads), entry->d_name).state))
			return false;
	return true;
}

/* True if all were in `still` already. A process may fork as it stops, so that takes two looks. */
static bool stop_the_rest(struct buffer *stopped, struct buffer *still, bool in_order)
{
	AUTO_BUFFER family = {0};
	bool settled = true;

	list_family(&family);
	for (size_t i = 1; i < count_of(&family); i++) {
		pid_t pid = member(&family, i)->pid, parent = member(&family, i)->stat.parent;
		bool is_next =
			!in_order || parent == member(&family, 0)->pid || has_pid(still, parent);

		if (has_pid(still, pid))
			continue;
		settled = false;
		if (has_only(pid, "TtZX"))
			buffer_add(still, &pid, sizeof(pid));
		else if (is_next && kill(pid, SIGSTOP) == 0 && !has_pid(stopped, pid))
			buffer_add(stopped, &pid, sizeof(pid));
	}
	return settled;
}

void family_pause(struct buffer *stopped)
{
	uint64_t deadline_ns = clock_after_ms(PATIENCE_MS);
	AUTO_BUFFER still = {0};

	while (!stop_the_rest(stopped, &still, clock_ms_until(deadline_ns) > PATIENCE_MS / 2) &&
	       clock_now_ns() < deadline_ns)
		usleep(RETRY_US);
}

void family_resume(struct buffer *stopped)
{
	for (size_t i = stopped->size / sizeof(pid_t); i-- > 0;)
		kill(((const pid_t *)stopped->data)[i], SIGCONT);
	buffer_truncate(stopped, 0);
}

/* True if it found any alive. `doomed` has those of earlier looks, whose orphans may have moved. */
static bool kill_members(struct buffer *doomed, pid_t id, pid_t spared)
{
	AUTO_BUFFER family = {0};
	bool found = false;

	list_family(&family);
	for (size_t i = 1; i < count_of(&family); i++) {
		const struct kin *kin = member(&family, i);
		bool known = has_pid(doomed, kin->pid);

		if (kin->pid == spared ||
		    !(known || kin->stat.group == id || (!spared && kin->stat.session == id) ||
		      has_pid(doomed, kin->stat.parent)))
			continue;
		if (!known)
			buffer_add(doomed, &kin->pid, sizeof(kin->pid));
		kill(kin->pid, SIGKILL);
		found |= !has_only(kin->pid, "ZX");
	}
	return found;
}

void family_kill(pid_t id, pid_t spared)
{
	uint64_t deadline_ns = clock_after_ms(DYING_MS);
	AUTO_BUFFER doomed = {0};

	while (kill_members(&doomed, id, spared) && clock_now_ns() < deadline_ns)
		usleep(RETRY_US);
}
