/*
 * The outer of a local agent's two processes. It keeps the caller's identity and namespaces, makes
 * what must be made with those, and removes it however the caller or the serving process ends.
 */
#include "agent/agent.h"

#include "agent/diagnose.h"
#include "agent/identity.h"
#include "agent/reaper.h"
#include "base/fd.h"
#include "base/spawn.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct cgroup_request cgroup_of(struct agent *agent, bool for_tools)
{
	const struct plan *plan = &agent->plan;
	struct cgroup_request request = {plan->name, plan->cgroup_parent, plan->total_memory_bytes,
	                                 (double)plan->millicpus / 1000};

	if (for_tools) {
		request.name = arena_printf(&agent->arena, "%s-tools", plan->name);
		request.memory_bytes = tools_memory_bytes(request.memory_bytes);
	}
	return request;
}

static int clean_up(struct agent *agent)
{
	const struct cgroup_request runs = cgroup_of(agent, false), tools = cgroup_of(agent, true);

	cgroup_remove(&runs);
	cgroup_remove(&tools);
	return agent->storage_path && tree_remove(AT_FDCWD, agent->storage_path) < 0;
}

/* The socket's other end closes only with the guardian, which PR_SET_PDEATHSIG may come too late
 * for. */
static _Noreturn void serve(struct agent *agent, const struct identity *identity, int guardian_fd)
{
	sbx_error error;
	char released;

	if (read(guardian_fd, &released, 1) != 1)
		_exit(1);
	if (identity_assume(identity, agent, &error) < 0) {
		agent->ending = true;
		agent_send_error(agent, &error);
		_exit(1);
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 ||
	    recv(guardian_fd, &released, 1, MSG_DONTWAIT) == 0)
		_exit(1);
	close(guardian_fd);
	agent_serve(agent);
	_exit(0);
}

static int start_server(pid_t *out, struct agent *agent, const struct identity *identity,
                        sbx_error *err)
{
	unsigned long namespaces =
		identity->isolated ? CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID : 0;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the agent's sockets");
	*out = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
	if (*out == 0) {
		close(pair[0]);
		serve(agent, identity, pair[1]);
	}
	if (*out < 0 && (!identity->isolated || errno == EAGAIN || errno == ENOMEM))
		return fail_errno(err, SBX_ESANDBOX, "fork the agent");
	if (*out < 0)
		return diagnose_user_namespace(
			fail_errno(err, SBX_ESANDBOX, "make the sandbox's user namespace"), err);
	close(pair[1]);
	if (identity->isolated)
		TRY(identity_map(identity, *out, err));
	return write(pair[0], "", 1) == 1 ? 0 : fail_errno(err, SBX_ESANDBOX, "release the agent");
}

static int set_up(pid_t *server, struct agent *agent, sbx_error *err)
{
	const struct cgroup_request runs = cgroup_of(agent, false), tools = cgroup_of(agent, true);
	struct identity identity;

	TRY(identity_choose(&identity, &agent->plan, err));
	agent->program_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (agent->program_fd < 0 || chdir("/") < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
		return fail_errno(err, SBX_ESANDBOX, "prepare the agent (it needs /proc)");
	TRY(cgroup_create(&agent->cgroup, &runs, err));
	TRY(cgroup_create(&agent->tools_cgroup, &tools, err));
	if (agent->storage_path &&
	    (mkdir(agent->storage_path, 0700) < 0 ||
	     (identity.from_root && lchown(agent->storage_path, identity.uid, identity.gid) < 0)))
		return fail_errno(err, SBX_ESANDBOX, "make the sandbox's storage in '%s'",
		                  agent->plan.storage_dir);
	return start_server(server, agent, &identity, err);
}

/* A fork of the caller can keep the stream open, so the caller itself is watched too. */
static void wait_for_end(const struct agent *agent, int caller_fd, pid_t server)
{
	struct pollfd watched[] = {
		{.fd = agent->signal_fd, .events = POLLIN},
		{.fd = caller_fd, .events = POLLIN},
		{.fd = STDIN_FILENO, .events = POLLRDHUP},
	};
	struct signalfd_siginfo signal_info;
	siginfo_t ended = {0};

	while (ended.si_pid != server) {
		if (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno != EINTR)
			return;
		if (watched[1].revents || watched[2].revents ||
		    (read(agent->signal_fd, &signal_info, sizeof(signal_info)) > 0 &&
		     signal_info.ssi_signo != SIGCHLD))
			return;
		/*
		 * The server stays a zombie, so that its number is still its own when it is killed.
		 */
		do
			ended.si_pid = 0;
		while (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
		       ended.si_pid > 0 && ended.si_pid != server &&
		       waitpid(ended.si_pid, NULL, 0) > 0);
	}
}

int guardian_main(struct agent *agent, const char *caller_pid)
{
	pid_t caller = (pid_t)strtol(caller_pid, NULL, 10), server = -1;
	AUTO_CLOSE int caller_fd = pidfd_of(caller);
	sbx_error error;

	int type = caller_fd >= 0 && getppid() == caller
	                   ? agent_receive_plan(agent, &error)
	                   : fail_errno(&error, SBX_ESANDBOX, "watch the caller");
	if (type >= 0 && agent->plan.launcher == LAUNCHER_PLAIN)
		type = fail(&error, SBX_ESANDBOX, "a local agent runs nothing without a sandbox");
	if (type >= 0 && *agent->plan.storage_dir)
		agent->storage_path = arena_printf(&agent->arena, "%s/%s", agent->plan.storage_dir,
		                                   agent->plan.name);
	if (type == FRAME_SWEEP)
		return clean_up(agent);
	if (type < 0 || set_up(&server, agent, &error) < 0) {
		agent->ending = true;
		agent_send_error(agent, &error);
	} else {
		wait_for_end(agent, caller_fd, server);
	}
	if (server > 0 && kill(server, SIGKILL) == 0)
		waitpid(server, NULL, 0);
	reaper_end_all();
	return type < 0 ? 1 : clean_up(agent);
}
