/* What bubblewrap and nsjail share: a root and places in a host directory, and a way to start our
 * init. */
#include "agent/agent.h"

#include "agent/mount.h"
#include "base/fd.h"
#include "base/spawn.h"

const char *outside_root(struct arena *arena, const struct agent *agent)
{
	return arena_printf(arena, "%s/root", agent->storage_path);
}

const char *outside_place(struct arena *arena, const struct agent *agent, enum place place)
{
	return arena_printf(arena, "%s/%s", agent->storage_path, storage_name(place));
}

/* Each command has a user namespace of its own, with the init in it. */
uint64_t outside_own_processes(const struct agent *agent)
{
	(void)agent;
	return 1;
}

int outside_open(struct agent *agent, sbx_error *err)
{
	enum {
		ROOM_FOR_OUR_FILES = 64 << 20
	};

	/* With a disk limit the agent has a mount namespace, and the launcher starts from that. */
	if (agent->plan.disk_bytes &&
	    mount_tmpfs(agent->storage_path, ROOM_FOR_OUR_FILES, 0700) < 0)
		return fail_errno(err, SBX_ESANDBOX, "mount storage of disk_limit_bytes");
	AUTO_CLOSE int root = tree_open_directory(AT_FDCWD, outside_root(&agent->arena, agent),
	                                          TREE_CREATE | TREE_FOLLOW);
	if (root < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the sandbox's root in '%s'",
		                  agent->plan.storage_dir);
	return mounts_write_root(root, &agent->mounts, &agent->plan, err);
}

int outside_renew_storage(struct agent *agent, sbx_error *err)
{
	return storage_fill(&agent->storage, agent->storage_path, agent->plan.disk_bytes > 0, err);
}

void outside_add_init(struct strings *argv, struct arena *arena, const struct agent *agent,
                      const struct cell *cell)
{
	STRINGS_ADD(arena, argv, arena_printf(arena, "/proc/self/fd/%d", OUTSIDE_PROGRAM_FD),
	            "init", "confined");
	strings_add_all(arena, argv,
	                mounts_writable(arena, &agent->mounts, cell->kind.writable).items);
}

int outside_spawn(struct agent *agent, struct cell *cell, const struct strings *argv,
                  int control_fd, int extra_fd, sbx_error *err)
{
	struct child child;

	cell->log_fd = file_in_memory((struct bytes){0});
	if (cell->log_fd < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the launcher's log");
	const int fds[] = {-1, -1, cell->log_fd, control_fd, agent->program_fd, extra_fd};
	const struct spawn spawn = {
		.argv = argv->items,
		.envp = (const char *const[]){NULL},
		.fds = fds,
		.fd_count = ARRAY_SIZE(fds) - (extra_fd < 0),
	};
	TRY(child_spawn(&child, &spawn, err));
	/* It ends with the init, and agent_wait() reaps it. */
	close_fd(&child.pidfd);
	return 0;
}
