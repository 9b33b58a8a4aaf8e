/* The bubblewrap launcher: the mount plan as arguments to bwrap, once for each command. */
#include "agent/launcher/external.h"

#include "agent/boundary/identity.h"
#include "agent/boundary/landlock.h"
#include "agent/launcher/bubblewrap.h"
#include "agent/system/packet.h"
#include "os/fd.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* The user may delete the cache at any time. A root caller's is then a mount of what is gone. */
static void add_grant(struct strings *argv, struct arena *arena, const struct mount_row *row)
{
	struct stat st;

	if (strcmp(row->target, CACHE_DIR) != 0)
		STRINGS_ADD(arena, argv, "--ro-bind", row->source, row->target);
	else if (stat(row->source, &st) == 0 && st.st_nlink > 0)
		STRINGS_ADD(arena, argv, "--ro-bind-try", row->source, row->target);
}

static void add_mount(struct strings *argv, struct arena *arena,
                      const struct launch_context *context, const struct mount_row *row,
                      uint32_t writable)
{
	switch (row->kind) {
	case MOUNT_GRANT:
		add_grant(argv, arena, row);
		break;
	case MOUNT_VOLUME:
		STRINGS_ADD(arena, argv,
		            writable & VOLUME_BIT(row->volume) ? "--bind" : "--ro-bind",
		            mounts_volume_path(arena, context->storage_path, row), row->target);
		break;
	case MOUNT_WRITABLE:
		STRINGS_ADD(arena, argv, mount_is_writable(row, writable) ? "--bind" : "--ro-bind",
		            row->source, row->target);
		break;
	case MOUNT_LAYER:
	case MOUNT_DEVICE: /* --dev brings these very nodes, and is bwrap's only way to a devpts. */
		break;
	case MOUNT_PTYS:
		/* Its tmpfs has no cap, so it must not stay writable. */
		STRINGS_ADD(arena, argv, "--dev", "/dev", "--remount-ro", "/dev");
		break;
	case MOUNT_SHM:
		STRINGS_ADD(arena, argv, "--perms", "1777", "--size",
		            arena_printf(arena, "%" PRIu64, tmpfs_default_bytes(context->plan)),
		            "--tmpfs", row->target);
		break;
	case MOUNT_PROC:
		STRINGS_ADD(arena, argv, "--proc", row->target);
		break;
	case MOUNT_COVER:
		STRINGS_ADD(arena, argv, "--dev-bind", row->source, row->target);
		break;
	}
}

/* bwrap reads the whole table of mounts for each that it is asked to bind. */
static void add_mounts(struct strings *argv, struct arena *arena,
                       const struct launch_context *context, uint32_t writable)
{
	const char *root = external_root(arena, context);

	STRINGS_ADD(arena, argv, context->root_is_mounted ? "--dev-bind" : "--ro-bind", root, "/");
	for (size_t i = 0; i < context->mounts.count; i++)
		if (!context->root_is_mounted ||
		    !external_comes_with_root(&context->mounts.rows[i]))
			add_mount(argv, arena, context, &context->mounts.rows[i], writable);
}

static int launch(struct launch_context *context, struct jail_shape shape, struct launch_fds fds,
                  sbx_error *err)
{
	AUTO_ARENA arena = {0};
	const char *id = arena_printf(&arena, "%d", PAYLOAD_ID);
	struct strings argv = {0};

	STRINGS_ADD(&arena, &argv, context->plan->launcher_path, "--unshare-user", "--unshare-pid",
	            "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--uid", id, "--gid",
	            id, "--hostname", PAYLOAD_HOSTNAME, "--as-pid-1", "--die-with-parent",
	            "--new-session", "--chdir", "/");
	if (shape.cut_off)
		strings_add(&arena, &argv, "--unshare-net");
	add_mounts(&argv, &arena, context, shape.writable);
	strings_add(&arena, &argv, "--");
	external_add_init(&argv, &arena, context, shape);
	return arena.failed ? fail_memory(err) : external_spawn(context, &argv, fds, -1, err);
}

/*
 * Where it can, the agent leaves namespaces to bwrap, which a host may trust above other programs.
 * But bwrap lets the host's later mounts into a grant, where only Landlock keeps them unwritable.
 */
static bool needs_namespaces(const struct plan *plan)
{
	return plan->disk_bytes || plan->layer_count > 0 || !landlock_abi();
}

/* Unless it has the host's network, the spawner will get a namespace from bwrap. */
static int open_bubblewrap(struct launch_context *context, sbx_error *err)
{
	TRY(external_open(context, err));
	if (needs_namespaces(context->plan))
		return external_mount_root(context, err);
	return context->plan->host_network ? external_write_root(context, err) : 0;
}

int bubblewrap_lend_main(void)
{
	AUTO_CLOSE int fd = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);

	return fd < 0 || packet_send(CONTROL_FD, "", 1, &fd, 1) < 0;
}

/* bwrap makes it, and runs bubblewrap_lend_main() there. */
static int join_user_namespace(struct launch_context *context, sbx_error *err)
{
	AUTO_CLOSE int log_fd = file_in_memory((struct bytes){0}), namespace_fd = -1;
	AUTO_ARENA arena = {0};
	const char *id = arena_printf(&arena, "%d", PAYLOAD_ID);
	struct strings argv = {0};
	int pair[2];

	STRINGS_ADD(&arena, &argv, context->plan->launcher_path, "--unshare-user", "--uid", id,
	            "--gid", id, "--dev-bind", "/", "/", "--", external_own_program(&arena),
	            "lend");
	if (log_fd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, SBX_ESANDBOX, "prepare to run bwrap");
	AUTO_CLOSE int ours = pair[0], theirs = pair[1];
	if (arena.failed)
		return fail_memory(err);
	TRY(external_spawn(context, &argv, (struct launch_fds){theirs, log_fd}, -1, err));
	close_fd(&theirs);
	if (packet_receive(ours, &(char){0}, 1, &namespace_fd, 1) <= 0)
		return external_explain(context, log_fd, err);
	if (setns(namespace_fd, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail_errno(err, SBX_ESANDBOX, "join the user namespace that bwrap made");
	return external_mount_root(context, err);
}

const struct launcher bubblewrap_launcher = {
	.name = "bubblewrap",
	.program = "bwrap",
	.option = "bwrap_path",
	.remedy = "install the package bubblewrap",
	.confines = true,
	.spare_jails = 1,
	.needs_namespaces = needs_namespaces,
	.open = open_bubblewrap,
	.join_user_namespace = join_user_namespace,
	.new_storage = external_new_storage,
	.launch = launch,
};
