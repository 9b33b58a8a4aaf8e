/* A placement starts the agent somewhere and yields one byte stream to it. A backend picks one. */
#pragma once

#include "cache/cache.h"
#include "lib/config/config.h"
#include "os/spawn.h"

/* How slow work is watched and stopped. */
struct progress {
	int cancel_fd; /* readable once the work should fail with SBX_ECANCELLED; or -1 */
	void (*log)(void *context, const char *line); /* may be NULL */
	void *context;
	const struct event *cancel; /* whose descriptor cancel_fd is, for a session's open */
};

/* A running agent. */
struct link {
	int fd;                   /* a non-blocking stream socket to its stdin and stdout */
	struct child child;       /* the agent, or the client that relays for it */
	const char *container_id; /* or NULL */
	void *state;              /* the placement's own */
};

/* All that a placement knows of one sandbox. It lasts from plan() until stop() has returned. */
struct deployment {
	struct arena *arena;
	const sbx_config *config;
	struct plan *plan;
	struct link link;
	struct cache cache; /* of compilers, if the sandbox sees it */
	bool exposes_cache; /* a writable mount overlaps it */
	bool shuns_cache;   /* it went as the last attempt to open was mounting it */
	bool is_proxy;      /* the far placement is to start that instead */
};

struct placement {
	/* Refuses bad options, without starting anything. May be NULL. */
	int (*check)(const sbx_config *config, sbx_error *err);
	/* Adds to a plan that has its name, launcher, workspace and /tmp: the other volumes, at
	 * least. */
	int (*plan)(struct deployment *deployment, sbx_error *err);
	/* Fills in the link. If it fails, stop() is still called. */
	int (*start)(struct deployment *deployment, const struct progress *progress,
	             sbx_error *err);
	/* Appends why the stream may have ended, such as the engine's last words. May be NULL. */
	void (*explain)(struct deployment *deployment, sbx_error *err);
	/*
	 * Ends the agent, which exits when its stream does, and releases everything. `opened` is
	 * false after a failed open, when there is nothing worth keeping.
	 */
	int (*stop)(struct deployment *deployment, bool opened, sbx_error *err);
};

struct backend {
	const char *name;
	const struct placement *placement;
	const char *launcher;            /* its name in src/agent/launcher */
	unsigned scope;                  /* enum scope: the options that it can honour */
	bool files_in_memory;            /* unless there is a storage_dir */
	const char *const *more_options; /* that it honours beyond its scope; or NULL */
};

static inline bool backend_is_local(const struct backend *backend)
{
	return backend->scope & SCOPE_LOCAL;
}

static inline bool backend_has_container(const struct backend *backend)
{
	return backend->scope & SCOPE_CONTAINER;
}

const struct backend *backend_default(void);
/* The first that can honour an option of this scope. */
const struct backend *backend_for(unsigned scope);
/* SBX_EBACKEND if there is none of that name. */
int backend_find(const struct backend **out, const char *name, sbx_error *err);

/* The backend's own, unless an option sends a local backend to another machine. */
const struct placement *placement_of(const sbx_config *config);

/* The agent that runs on this machine. */
int placement_find_agent(const char **out, struct arena *arena, sbx_error *err);
/* Runs argv with a new stream as its stdin and stdout, and fills in link->fd and link->child. */
int placement_connect(struct link *link, const char *const *argv, const char *const *envp,
                      int stderr_fd, sbx_error *err);
/* Ends the stream, also for a forked copy of the caller, and gives the child time to exit. */
void placement_disconnect(struct link *link, uint64_t grace_ms);

/* What holds for a local backend on any machine. These look at no file. */
int local_check_limits(const sbx_config *config, sbx_error *err);
int local_plan_sandbox(struct deployment *deployment, sbx_error *err);

extern const struct placement local_placement, far_placement;
