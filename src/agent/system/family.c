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
	/* The two together are less than the agent waits for an init. */
	STOPPING_MS = 500,
	DYING_MS = 1000,
	RETRY_US = 500
};

struct kin {
	pid_t pid;
	struct proc_stat stat;
};

/* Whom to kill. `known` has those of earlier looks, whose orphans may have moved. */
struct doomed {
	pid_t id, spared;
	struct buffer known;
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

static bool has_member(const struct buffer *family, pid_t pid)
{
	for (size_t i = 0; i < count_of(family); i++)
		if (member(family, i)->pid == pid)
			return true;
	return false;
}

/* Each comes after its parent. */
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
	if (count_of(family) > 0)
		buffer_drop(family, sizeof(struct kin));
}

/* The one that is spared is listed too, since it must not see the others stop. */
static void list_doomed(struct buffer *family, struct doomed *doomed)
{
	AUTO_BUFFER all = {0};

	list_family(&all);
	for (size_t i = 0; i < count_of(&all); i++) {
		const struct kin *kin = member(&all, i);

		if (kin->pid != doomed->spared && !has_pid(&doomed->known, kin->pid) &&
		    (kin->stat.group == doomed->id ||
		     (!doomed->spared && kin->stat.session == doomed->id) ||
		     has_pid(&doomed->known, kin->stat.parent)))
			buffer_add(&doomed->known, &kin->pid, sizeof(kin->pid));
		if (kin->pid == doomed->spared || has_pid(&doomed->known, kin->pid))
			buffer_add(family, kin, sizeof(*kin));
	}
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
static bool stop_the_rest(struct buffer *stopped, struct buffer *still, struct doomed *only,
                          bool in_order)
{
	AUTO_BUFFER family = {0};
	bool settled = true;

	if (only)
		list_doomed(&family, only);
	else
		list_family(&family);
	for (size_t i = 0; i < count_of(&family); i++) {
		pid_t pid = member(&family, i)->pid, parent = member(&family, i)->stat.parent;
		bool is_next = !in_order || has_pid(still, parent) || !has_member(&family, parent);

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

static void stop(struct buffer *stopped, struct doomed *only, int patience_ms)
{
	uint64_t deadline_ns = clock_after_ms(patience_ms);
	AUTO_BUFFER still = {0};

	while (!stop_the_rest(stopped, &still, only,
	                      clock_ms_until(deadline_ns) > patience_ms / 2) &&
	       clock_now_ns() < deadline_ns)
		usleep(RETRY_US);
}

void family_pause(struct buffer *stopped)
{
	stop(stopped, NULL, PATIENCE_MS);
}

void family_resume(struct buffer *stopped)
{
	for (size_t i = stopped->size / sizeof(pid_t); i-- > 0;)
		kill(((const pid_t *)stopped->data)[i], SIGCONT);
	buffer_truncate(stopped, 0);
}

/* True if it found any alive. */
static bool kill_members(struct doomed *doomed)
{
	AUTO_BUFFER family = {0};
	bool found = false;

	list_doomed(&family, doomed);
	for (size_t i = 0; i < count_of(&family); i++) {
		pid_t pid = member(&family, i)->pid;

		if (pid != doomed->spared && kill(pid, SIGKILL) == 0)
			found |= !has_only(pid, "ZX");
	}
	return found;
}

/* They stop first, or a child that was born since the last look would be nobody's. */
void family_kill(pid_t id, pid_t spared)
{
	struct doomed doomed = {id, spared};
	AUTO_BUFFER stopped = {0};

	stop(&stopped, &doomed, STOPPING_MS);
	uint64_t deadline_ns = clock_after_ms(DYING_MS);
	while (kill_members(&doomed) && clock_now_ns() < deadline_ns)
		usleep(RETRY_US);
	if (has_pid(&stopped, spared))
		kill(spared, SIGCONT);
	buffer_free(&doomed.known);
}
