/* What the launchers that are other programs share: a root and volumes in a host directory. */
#pragma once

#include "agent/launcher/launcher.h"

enum {
	EXTERNAL_PROGRAM_FD = CONTROL_FD + 1
};

int external_open(struct launch_context *context, sbx_error *err);
/*
 * One of these two follows. Mounts that are made once and sealed spare the launcher most of its
 * work, but need a mount namespace of ours. Without one, the root is a plain directory.
 */
int external_mount_root(struct launch_context *context, sbx_error *err);
int external_write_root(const struct launch_context *context, sbx_error *err);
/* Whether a root that is mounted has it already. */
bool external_comes_with_root(const struct mount_row *row);
int external_new_storage(int *root_fd, struct launch_context *context, sbx_error *err);
/* The host directory that is the sandbox's root, and that of a volume. */
const char *external_root(struct arena *arena, const struct launch_context *context);
const char *external_volume(struct arena *arena, const struct launch_context *context,
                            enum volume volume);
/* Our own program, as a launcher that external_spawn() started can run it. */
const char *external_own_program(struct arena *arena);
/* Appends the init's command line. */
void external_add_init(struct strings *argv, struct arena *arena,
                       const struct launch_context *context, struct jail_shape shape);
/* `extra_fd`, unless it is -1, becomes the descriptor after EXTERNAL_PROGRAM_FD. */
int external_spawn(const struct launch_context *context, const struct strings *argv,
                   struct launch_fds fds, int extra_fd, sbx_error *err);
/* Says why a launcher's program ended before ours said anything. `err` may be NULL. */
int external_explain(const struct launch_context *context, int log_fd, sbx_error *err);
