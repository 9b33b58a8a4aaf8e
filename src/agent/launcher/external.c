/* What bwrap and nsjail share: the directory that they mount, and how they are started. */
#include "agent/launcher/external.h"

#include "agent/boundary/init.h"
#include "agent/boundary/mount.h"
#include "agent/boundary/root.h"
#include "agent/system/diagnose.h"
#include "os/fd.h"
#include "os/spawn.h"

#include <sys/mount.h>
#include <sys/stat.h>

enum {
	ROOM_FOR_OUR_FILES = 64 << 20,
	LOG_BYTES = 64 << 10,
	QUOTED_BYTES = 1500
};

const char *external_root(struct arena *arena, const struct launch_context *context)
{
	return arena_printf(arena, "%s/root", context->storage_path);
}

const char *external_volume(struct arena *arena, const struct launch_context *context,
                            enum volume volume)
{
	return arena_printf(arena, "%s/%s", context->storage_path, volume_name(volume));
}

int external_open(struct launch_context *context, sbx_error *err)
{
	/* With a disk limit the agent has a mount namespace, and the launcher starts from that. */
	if (context->plan->disk_bytes &&
	    mount_tmpfs(context->storage_path, ROOM_FOR_OUR_FILES, 0700) < 0)
		return fail_errno(err, SBX_ESANDBOX, "mount storage of {disk_limit_bytes}");
	if (mkdir(external_root(context->arena, context), 0755) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the sandbox's root in '%s'",
		                  context->plan->storage_dir);
	return 0;
}

int external_write_root(const struct launch_context *context, sbx_error *err)
{
	AUTO_CLOSE int root = open(external_root(context->arena, context), O_PATH | O_CLOEXEC);

	return mounts_write_root(root, &context->mounts, context->plan, err);
}

bool external_comes_with_root(const struct mount_row *row)
{
	return row->kind == MOUNT_GRANT || row->kind == MOUNT_DEVICE || row->kind == MOUNT_PTYS;
}

int external_mount_root(struct launch_context *context, sbx_error *err)
{
	const struct mounts *all = &context->mounts;
	struct mounts lasting = {arena_alloc(context->arena, all->count * sizeof(*all->rows)),
	                         all->count};

	if (!lasting.rows)
		return fail_memory(err);
	/* The others get only their mount points. */
	for (size_t i = 0; i < all->count; i++)
		lasting.rows[i] = external_comes_with_root(&all->rows[i])
		                          ? all->rows[i]
		                          : (struct mount_row){MOUNT_SHM, all->rows[i].target,
		                                               .is_file = all->rows[i].is_file};
	TRY(root_build(external_root(context->arena, context), &lasting, context->plan, NULL, err));
	context->root_is_mounted = true;
	return chdir("/") < 0 ? fail_errno(err, SBX_ESANDBOX, "leave the sandbox's root") : 0;
}

int external_new_storage(int *root_fd, struct launch_context *context, sbx_error *err)
{
	AUTO_ARENA arena = {0};

	for (enum volume volume = 0; volume < VOLUME_COUNT; volume++)
		if (plan_layered_volumes(context->plan) & VOLUME_BIT(volume))
			umount2(external_volume(&arena, context, volume),
			        MNT_DETACH | UMOUNT_NOFOLLOW);
	*root_fd = open(context->storage_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *root_fd < 0 ? fail_errno(err, SBX_ESANDBOX, "open the sandbox's storage") : 0;
}

const char *external_own_program(struct arena *arena)
{
	return arena_printf(arena, "/proc/self/fd/%d", EXTERNAL_PROGRAM_FD);
}

void external_add_init(struct strings *argv, struct arena *arena,
                       const struct launch_context *context, struct jail_shape shape)
{
	STRINGS_ADD(arena, argv, external_own_program(arena), "init",
	            context->plan->host_network ? INIT_HOST_NETWORK : INIT_OWN_NETWORK);
	strings_add_all(arena, argv,
	                mounts_writable(arena, &context->mounts, shape.writable).items);
}

int external_spawn(const struct launch_context *context, const struct strings *argv,
                   struct launch_fds fds, int extra_fd, sbx_error *err)
{
	const int given[] = {-1, -1, fds.log_fd, fds.control_fd, context->program_fd, extra_fd};
	const struct spawn spawn = {
		.argv = argv->items,
		.envp = (const char *const[]){NULL},
		.fds = given,
		.fd_count = ARRAY_SIZE(given) - (extra_fd < 0),
	};
	struct child child;

	TRY(child_spawn(&child, &spawn, err));
	/* It ends with the init, and the spawner leaves reaping to the kernel. */
	close_fd(&child.ended_fd);
	return 0;
}

int external_explain(const struct launch_context *context, int log_fd, sbx_error *err)
{
	AUTO_BUFFER log = {0};

	fd_read_start(&log, log_fd, LOG_BYTES);
	while (log.size > 0 && log.data[log.size - 1] == '\n')
		buffer_truncate(&log, log.size - 1);
	error_format(err, SBX_ESANDBOX, 0, "'%s' could not start the sandbox: %s",
	             context->launcher_shown,
	             log.size ? buffer_tail(&log, QUOTED_BYTES) : "it ended without a word");
	diagnose_launcher(buffer_text(&log), context->is_filtered, err);
	return SBX_ESANDBOX;
}
