/*
 * The nsjail launcher: the mount plan and the syscall table as a config, once for each command.
 *
 * Two gaps in nsjail are closed from outside. It makes only the top of a bind mount read-only, so
 * the agent seals the grants beforehand. And Kafel takes an x32 call for an unknown native one, so
 * the payload loads the BPF program as well.
 */
#include "agent/launcher/external.h"

#include "agent/boundary/identity.h"
#include "agent/boundary/kafel.h"
#include "agent/boundary/mount.h"
#include "os/fd.h"
#include "os/files.h"

#include <inttypes.h>
#include <sys/stat.h>

/* nsjail leaves its working directories in /run/user, so it gets a /run of its own. */
#define PRIVATE_RUN "/run"
#define MOVED_STORAGE PRIVATE_RUN "/storage"

enum {
	CONFIG_FD = EXTERNAL_PROGRAM_FD + 1,
	PRIVATE_RUN_BYTES = 64 << 10,
};

/* The storage, and a link to nsjail, may lie in what gets covered. */
static int cover_run(struct launch_context *context, sbx_error *err)
{
	const char *program = path_resolve(context->arena, context->plan->launcher_path);
	AUTO_CLOSE int storage = mount_clone(context->storage_path);

	if (!program || storage < 0 || mount_tmpfs(PRIVATE_RUN, PRIVATE_RUN_BYTES, 0700) < 0 ||
	    mkdir(PRIVATE_RUN "/user", 0700) < 0 || mkdir(MOVED_STORAGE, 0700) < 0 ||
	    mount_attach(storage, AT_FDCWD, MOVED_STORAGE) < 0)
		return fail_errno(err, SBX_ESANDBOX, "give nsjail a private " PRIVATE_RUN);
	context->plan->launcher_path = program;
	context->storage_path = MOVED_STORAGE;
	return 0;
}

static int open_nsjail(struct launch_context *context, sbx_error *err)
{
	TRY(external_open(context, err));
	TRY(external_mount_root(context, err));
	return cover_run(context, err);
}

/* Protocol buffers' text format, in which any byte can be written in octal. */
static void add_text(struct buffer *config, const char *field, const char *text)
{
	buffer_printf(config, "%s: \"", field);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
			buffer_printf(config, "\\%03o", *at);
		else
			buffer_add(config, at, 1);
	}
	buffer_add_text(config, "\" ");
}

static void add_bind(struct buffer *config, const char *source, const char *target,
                     const char *fields)
{
	buffer_add_text(config, "mount { ");
	add_text(config, "src", source);
	add_text(config, "dst", target);
	buffer_printf(config, "is_bind: true nosuid: true %s }\n", fields);
}

static void add_fresh(struct buffer *config, const char *type, const char *target,
                      const char *options, const char *fields)
{
	buffer_add_text(config, "mount { ");
	add_text(config, "fstype", type);
	add_text(config, "dst", target);
	add_text(config, "options", options);
	buffer_printf(config, "nosuid: true %s }\n", fields);
}

static void add_mount(struct buffer *config, struct arena *arena,
                      const struct launch_context *context, const struct mount_row *row,
                      uint32_t writable)
{
	uint64_t shm_bytes = tmpfs_default_bytes(context->plan);

	switch (row->kind) {
	case MOUNT_GRANT:
	case MOUNT_DEVICE:
	case MOUNT_PTYS:
		/* They come with the root. */
	case MOUNT_LAYER:
		break;
	case MOUNT_VOLUME:
		add_bind(config, mounts_volume_path(arena, context->storage_path, row), row->target,
		         writable & VOLUME_BIT(row->volume) ? "nodev: true rw: true"
		                                            : "nodev: true");
		break;
	case MOUNT_WRITABLE:
		add_bind(config, row->source, row->target,
		         mount_is_writable(row, writable) ? "nodev: true rw: true" : "nodev: true");
		break;
	case MOUNT_COVER:
		add_bind(config, row->source, row->target, "");
		break;
	case MOUNT_SHM:
		add_fresh(config, "tmpfs", row->target,
		          arena_printf(arena, "size=%" PRIu64 ",nr_inodes=%" PRIu64 ",mode=1777",
		                       shm_bytes, tmpfs_inodes(shm_bytes)),
		          "nodev: true rw: true");
		break;
	case MOUNT_PROC:
		add_fresh(config, "proc", row->target, "", "nodev: true noexec: true rw: true");
		break;
	}
}

/* Its own deadline, resource limits and niceness are off: the init and the agent apply ours. */
static void add_settings(struct buffer *config, const struct plan *plan, struct jail_shape shape)
{
	buffer_printf(
		config,
		"mode: ONCE log_level: WARNING time_limit: 0 disable_rl: true nice_level: %d\n"
		"uidmap { inside_id: \"%d\" } gidmap { inside_id: \"%d\" }\n"
		"hostname: \"" PAYLOAD_HOSTNAME "\" clone_newnet: %s pass_fd: %d\n",
		getpriority(PRIO_PROCESS, 0), PAYLOAD_ID, PAYLOAD_ID,
		shape.cut_off ? "true" : "false", CONTROL_FD);
	if (plan->seccomp == SECCOMP_OFF)
		return;
	buffer_add_text(config, "seccomp_string: \"");
	kafel_render(config, plan->seccomp, &plan->blocked_syscalls);
	buffer_add_text(config, "\"\n");
}

static void add_init(struct buffer *config, struct arena *arena,
                     const struct launch_context *context, struct jail_shape shape)
{
	struct strings argv = {0};

	external_add_init(&argv, arena, context, shape);
	buffer_add_text(config, "exec_bin { exec_fd: true ");
	for (size_t i = 0; i < argv.count; i++)
		add_text(config, i == 0 ? "path" : "arg", argv.items[i]);
	buffer_add_text(config, "}\n");
}

static int launch(struct launch_context *context, struct jail_shape shape, struct launch_fds fds,
                  sbx_error *err)
{
	AUTO_BUFFER config = {0};
	AUTO_ARENA arena = {0};
	struct strings argv = {0};

	add_settings(&config, context->plan, shape);
	add_bind(&config, external_root(&arena, context), "/", "nodev: true");
	for (size_t i = 0; i < context->mounts.count; i++)
		add_mount(&config, &arena, context, &context->mounts.rows[i], shape.writable);
	add_init(&config, &arena, context, shape);
	/* The root's own row makes it read-only. Without --rw, nsjail first tries to in a way that
	 * fails on nosuid storage. */
	STRINGS_ADD(&arena, &argv, context->plan->launcher_path, "--config",
	            arena_printf(&arena, "/proc/self/fd/%d", CONFIG_FD), "--rw");
	if (config.failed || arena.failed)
		return fail_memory(err);

	AUTO_CLOSE int config_fd = file_in_memory((struct bytes){config.data, config.size});
	if (config_fd < 0)
		return fail_errno(err, SBX_ESANDBOX, "write nsjail's config");
	return external_spawn(context, &argv, fds, config_fd, err);
}

const struct launcher nsjail_launcher = {
	.name = "nsjail",
	.program = "nsjail",
	.option = "nsjail_path",
	.remedy = "build it from github.com/google/nsjail",
	.confines = true,
	.spare_jails = 1,
	.open = open_nsjail,
	.new_storage = external_new_storage,
	.launch = launch,
};
