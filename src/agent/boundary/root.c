/* The part of the mount plan that lasts for a session, as kernel calls. */
#include "agent/boundary/root.h"

#include "agent/boundary/mount.h"
#include "os/fd.h"

#include <sys/mount.h>
#include <sys/syscall.h>

enum {
	ROOT_BYTES = 64 << 20
};

static int clone_source(int *out, const char *storage_path, const struct mount_row *row,
                        sbx_error *err)
{
	const char *source = row->kind == MOUNT_COVER ? NULL : row->source;

	if (row->kind == MOUNT_PROC)
		source = "/proc"; /* a fresh one can be mounted only while a whole one is there */
	else if (row->kind == MOUNT_VOLUME && row->volume == VOLUME_TMP)
		source = storage_path;
	*out = source ? mount_clone(source) : -1;
	int code = source ? *out : 0;
	if (*out >= 0 && row->source)
		code = row->kind == MOUNT_WRITABLE
		               ? mount_disarm(*out)
		               : mount_seal(*out, "", row->kind == MOUNT_DEVICE);
	if (code < 0)
		return fail_errno(err, SBX_ESANDBOX, "mount '%s' in the sandbox", source);
	return 0;
}

static int attach(int root_fd, int tree_fd, const struct mount_row *row, sbx_error *err)
{
	/* Read-only, since the payload owns its nodes and could change their modes for good. */
	if (row->kind == MOUNT_PTYS && mount("devpts", "dev/pts", "devpts",
	                                     MS_RDONLY | MS_NOSUID | MS_NOEXEC, PTYS_OPTIONS) < 0)
		return fail_errno(err, SBX_ESANDBOX, "mount the sandbox's ptys");
	return tree_fd < 0 ? 0 : mount_attach_below(tree_fd, root_fd, row->target, err);
}

static int make_root(int *out, const char *site, const struct mounts *mounts,
                     const struct plan *plan, sbx_error *err)
{
	if (mount_tmpfs(site, ROOT_BYTES, 0755) < 0 ||
	    (*out = open(site, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 || fchdir(*out) < 0)
		return fail_errno(err, SBX_ESANDBOX, "mount the sandbox's root");
	TRY(mounts_write_root(*out, mounts, plan, err));
	if (mount_seal(*out, "", false) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the sandbox's root read-only");
	return 0;
}

int root_build(const char *site, const struct mounts *mounts, const struct plan *plan,
               const char *storage_path, sbx_error *err)
{
	AUTO_ARENA arena = {0};
	int *trees = arena_alloc(&arena, mounts->count * sizeof(*trees));
	AUTO_CLOSE int root = -1;

	if (!trees)
		return fail_memory(err);
	for (size_t i = 0; i < mounts->count; i++)
		TRY(clone_source(&trees[i], storage_path, &mounts->rows[i], err));
	TRY(make_root(&root, site, mounts, plan, err));
	for (size_t i = 0; i < mounts->count; i++) {
		TRY(attach(root, trees[i], &mounts->rows[i], err));
		close_fd(&trees[i]);
	}
	return 0;
}

int root_enter(sbx_error *err)
{
	if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return fail_errno(err, SBX_ESANDBOX, "switch to the sandbox's root");
	return 0;
}
