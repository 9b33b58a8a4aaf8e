/*
 * A launcher makes a jail and starts our init in it. All that follows is the same for each. Its row
 * says what it can do, so that no other code needs to know which one it is.
 */
#pragma once

#include "agent/boundary/mounts.h"
#include "agent/boundary/orders.h"

#include <sys/resource.h>
#include <sys/types.h>

/* What a launcher works with. */
struct launch_context {
	struct arena *arena;
	struct plan *plan;
	struct mounts mounts;
	struct strings env;         /* every command's */
	const char *storage_path;   /* the directory that was made for this session, or NULL */
	const char *launcher_shown; /* its path on the host, which the agent may see elsewhere */
	int program_fd;             /* our own executable, which other programs run as the init */
	int base_ns_fd;             /* of the native launcher */
	bool root_is_mounted;       /* of an external launcher: see external_mount_root() */
	bool is_filtered;           /* this process is the agent, and has confined itself */
	struct rlimit open_files;   /* as the caller had it, and commands get it */
};

/* The descriptors of one jail. */
struct launch_fds {
	int control_fd; /* for its init */
	int log_fd;     /* for what the launcher's program prints, or -1 if it has none */
};

struct launcher {
	const char *name;
	/* The program that it runs, the option that names that, and how to get it; or NULL. */
	const char *program, *option, *remedy;
	/* Its jails are the boundary. If not, the container is, and there is no spawner. */
	bool confines;
	/* Its jails are in one user namespace, so each command needs another to be counted apart.
	 */
	bool shares_user_namespace;
	int spare_jails;

	/* Whether the agent needs a user namespace of its own for this plan. NULL is yes. */
	bool (*needs_namespaces)(const struct plan *plan);
	/* Once, while the agent has its capabilities. */
	int (*open)(struct launch_context *context, sbx_error *err);

	/* The rest run in the spawner. Those that a launcher has no use for are NULL. */

	/* Gets the capabilities for making a network and mounts, if needs_namespaces() said no. */
	int (*join_user_namespace)(struct launch_context *context, sbx_error *err);
	/* Opens the directory in which the agent then makes new volumes. */
	int (*new_storage)(int *root_fd, struct launch_context *context, sbx_error *err);
	/* Makes those volumes the ones that later jails get. */
	int (*show_storage)(struct launch_context *context, sbx_error *err);
	/* Begins a jail without waiting for it. Returns the init's pid if the agent is its parent.
	 */
	int (*launch)(struct launch_context *context, struct jail_shape shape,
	              struct launch_fds fds, sbx_error *err);
	/* In a fork that is about to become the template; -1 sets errno. NULL if it can have none.
	 */
	int (*enter_template_view)(const struct launch_context *context);

	/* Before the agent exits. */
	void (*close)(struct launch_context *context);
};

/* NULL if there is none of that name. */
const struct launcher *launcher_find(const char *name);
bool launcher_needs_namespaces(const struct launcher *launcher, const struct plan *plan);

extern const struct launcher native_launcher, bubblewrap_launcher, nsjail_launcher, plain_launcher;
