/* The plain launcher, for a container that is itself the boundary: the init is only a subreaper. */
#include "agent/agent.h"

#include "agent/cell/init.h"
#include "agent/reaper.h"
#include "base/fd.h"

#include <string.h>
#include <sys/prctl.h>

/* The image's home directory stays, for what is installed there, unless it cannot be written to. */
static void complete_environment(struct agent *agent)
{
	const char *home = strings_get(&agent->env, "HOME");

	if (!strings_get(&agent->plan.env, "HOME") &&
	    (!home || strcmp(home, "/") == 0 || access(home, W_OK) < 0))
		strings_put(&agent->arena, &agent->env,
		            arena_printf(&agent->arena, "HOME=%s", agent->plan.places[PLACE_HOME]));
	if (!strings_get(&agent->env, "LANG"))
		strings_put(&agent->arena, &agent->env, "LANG=C.UTF-8");
}

static int open_plain(struct agent *agent, sbx_error *err)
{
	/* If a payload kills its init, the rest of its tree becomes ours to end. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
		return fail_errno(err, SBX_ESANDBOX, "become a subreaper");
	/* Without CAP_SYS_PTRACE, a payload then reaches neither our memory nor our descriptors. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return fail_errno(err, SBX_ESANDBOX, "protect the agent");
	complete_environment(agent);
	return agent->arena.failed ? fail_memory(err) : 0;
}

static int renew_storage(struct agent *agent, sbx_error *err)
{
	const struct plan *plan = &agent->plan;

	if (agent->storage.path)
		return fail(err, SBX_ESANDBOX, "a container cannot be made clean again");
	/* A committed image has an earlier session's, perhaps of another version. */
	tree_remove(AT_FDCWD, plan->guest_dir);
	tree_remove(AT_FDCWD, plan->places[PLACE_BUILD]);
	if (access(plan->places[PLACE_WORK], F_OK) < 0)
		agent->storage_path = plan->places[PLACE_WORK];
	int code = storage_fill_in_place(&agent->storage, err);
	if (code < 0 && (err->os_errno == EACCES || err->os_errno == EROFS))
		error_append(err,
		             "; set workdir to a directory that the container's user can write to");
	return code;
}

static int launch(struct agent *agent, struct cell *cell, int control_fd, sbx_error *err)
{
	pid_t pid = fork();

	(void)agent;
	(void)cell;
	if (pid < 0)
		return fail_errno(err, SBX_ESANDBOX, "start the command's init");
	if (pid > 0)
		return 0;
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    dup2(control_fd, CONTROL_FD) < 0)
		_exit(1);
	init_main((char *[]){NULL});
}

static void destroy(struct agent *agent, struct cell *cell)
{
	(void)cell;
	stock_discard(&agent->stock);
	reaper_end_all();
}

static void close_plain(struct agent *agent)
{
	reaper_end_all();
	if (*agent->plan.storage_dir)
		tree_empty(AT_FDCWD, agent->plan.storage_dir);
	/* A workspace that we made goes too, unless it holds the user's files. */
	if (agent->storage_path)
		rmdir(agent->storage_path);
}

static uint64_t own_processes(const struct agent *agent)
{
	(void)agent;
	return 0;
}

const struct launcher plain_launcher = {
	.cells_ahead = 1,
	.own_processes = own_processes,
	.open = open_plain,
	.renew_storage = renew_storage,
	.launch = launch,
	.destroy = destroy,
	.close = close_plain,
};
