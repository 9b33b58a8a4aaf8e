/* Who the payload is on the host: the caller, or for root, a user that owns nothing. */
#pragma once

#include "agent/agent.h"

struct identity {
	bool from_root;
	bool isolated; /* the serving process gets user, mount and PID namespaces of its own */
	uid_t uid;
	gid_t gid;
};

int identity_choose(struct identity *identity, const struct plan *plan, sbx_error *err);
/* In the guardian: writes the maps of an isolated process's user namespace. */
int identity_map(const struct identity *identity, pid_t pid, sbx_error *err);
/*
 * In the serving process. For root, this changes the agent's host paths to ones that it can reach.
 */
int identity_assume(const struct identity *identity, struct agent *agent, sbx_error *err);
