/* The plain launcher, for a container that is itself the boundary: the init is only a subreaper. */
#include "agent/agent.h"

#include "agent/cell/init.h"
#include "agent/reaper.h"
#include "base/fd.h"

#include <sys/prctl.h>

static int open_plain(struct agent *agent, sbx_error *err)
{
	(void)agent;
	/* If a payload kills its init, the rest of its tree becomes ours to end. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
		return fail_errno(err, SBX_ESANDBOX, "become a subreaper");
	return 0;
}

static int renew_storage(struct agent *agent, sbx_error *err)
{
	if (agent->storage.path)
		return fail(err, SBX_ESANDBOX, "a container cannot be made clean again");
	return storage_fill_in_place(&agent->storage, err);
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
