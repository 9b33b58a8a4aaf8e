/* The spawner's own side. Jails inherit its network namespace, which is the session's. */
#include "agent/launcher/spawner.h"

#include "agent/boundary/capabilities.h"
#include "agent/boundary/init.h"
#include "agent/boundary/mount.h"
#include "agent/boundary/network.h"
#include "agent/launcher/overlay.h"
#include "agent/system/packet.h"
#include "agent/system/process.h"
#include "os/fd.h"
#include "os/linux/pidfd.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

struct state {
	const struct launcher *launcher;
	struct launch_context *context;
	int storage_fd, template_pidfd;
	bool has_capabilities;
	bool left_host_network, network_is_new; /* the second: it is this lease's */
};

static int shed_capabilities(const struct state *state)
{
	uint32_t for_layers = state->context->plan->layer_count ? OVERLAY_CAPABILITIES : 0;

	return capabilities_keep(SPAWNER_CAPABILITIES | for_layers, TEMPLATE_CAPABILITIES);
}

/* Made with the lease's first jail, which is built ahead, so that no caller waits for it. */
static int enter_network(struct state *state, sbx_error *err)
{
	if (state->context->plan->host_network || state->network_is_new)
		return 0;
	if (!state->has_capabilities) {
		TRY(state->launcher->join_user_namespace(state->context, err));
		state->has_capabilities = true;
		if (shed_capabilities(state) < 0)
			return fail_errno(err, SBX_ESANDBOX,
			                  "drop the spawner's other capabilities");
	}
	TRY(network_enter_new(err));
	state->left_host_network = state->network_is_new = true;
	return 0;
}

static void launch(struct state *state, struct jail_shape shape, struct launch_fds fds)
{
	sbx_error error;

	if (enter_network(state, &error) < 0 ||
	    state->launcher->launch(state->context, shape, fds, &error) < 0)
		init_report_failure(fds.control_fd, &error);
}

/*
 * Its streams are pipes, as a payload's are, so that Python sets them up alike. It holds
 * capabilities, so it must not be in a network that has payloads.
 */
static _Noreturn void become_template(const struct state *state, int socket_fd, int log_fd)
{
	struct launch_context *context = state->context;
	const struct template_plan *template = &context->plan->template;
	sigset_t none;
	int input[2];

	sigemptyset(&none);
	strings_add_all(context->arena, &context->env, template->env.items);
	if (pipe(input) == 0 && dup2(input[0], STDIN_FILENO) >= 0 &&
	    dup2(log_fd, STDOUT_FILENO) >= 0 && dup2(log_fd, STDERR_FILENO) >= 0 &&
	    (!state->left_host_network || unshare(CLONE_NEWNET) == 0) &&
	    state->launcher->enter_template_view(context) == 0 &&
	    dup2(socket_fd, CONTROL_FD) >= 0 && setsid() >= 0 &&
	    limit_stack(plan_stack_bytes(context->plan)) == 0 && !context->arena->failed &&
	    signal(SIGCHLD, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
		close_from(CONTROL_FD + 1);
		execve(template->argv.items[0], (char *const *)template->argv.items,
		       (char *const *)context->env.items);
	}
	perror("start the template");
	_exit(1);
}

static void start_template(struct state *state, int socket_fd, int log_fd)
{
	pidfd_signal(state->template_pidfd, SIGKILL);
	close_fd(&state->template_pidfd);
	/* Libraries notice a fork by getpid(), and the template's would be WARM_PAYLOAD_PID. */
	// NOLINTNEXTLINE(clang-analyzer-unix.Vfork)
	if (vfork() == 0)
		_exit(0);
	pid_t pid = fork();
	if (pid == 0)
		become_template(state, socket_fd, log_fd);
	state->template_pidfd = pid > 0 ? pidfd_of(pid) : -1;
}

static int change_storage(struct state *state, const struct spawner_request *request,
                          sbx_error *err)
{
	if (request->task == SPAWNER_SHOW_STORAGE)
		return state->launcher->show_storage(state->context, err);
	if (request->task == SPAWNER_MOUNT_LAYERS)
		return overlay_mount(state->context->plan, request->volume % VOLUME_COUNT,
		                     state->storage_fd, err);
	if (request->task == SPAWNER_RESIZE_STORAGE)
		return mount_resize_tmpfs(state->storage_fd, request->bytes, request->inodes) < 0
		               ? fail_errno(err, SBX_ESANDBOX, "cap the sandbox's storage")
		               : 0;
	close_fd(&state->storage_fd);
	state->network_is_new = false;
	return state->launcher->new_storage(&state->storage_fd, state->context, err);
}

static void open_socket(struct state *state, struct socket_request request, int dir_fd)
{
	sbx_error answer = {0};
	AUTO_CLOSE int fd = -1;

	if (enter_network(state, &answer) == 0 && (fd = socket_open(request, dir_fd)) < 0)
		error_format(&answer, SBX_EIO, errno, "open a socket");
	packet_send(CONTROL_FD, &answer, sizeof(answer), &fd, 1);
}

static void carry_out(struct state *state, const struct spawner_request *request, const int *fds)
{
	sbx_error answer = {0};

	if (request->task == SPAWNER_LAUNCH) {
		launch(state, request->shape, (struct launch_fds){fds[0], fds[1]});
	} else if (request->task == SPAWNER_START_TEMPLATE) {
		start_template(state, fds[0], fds[1]);
	} else if (request->task == SPAWNER_OPEN_SOCKET) {
		open_socket(state, request->socket, fds[0]);
	} else {
		change_storage(state, request, &answer);
		packet_send(CONTROL_FD, &answer, sizeof(answer), &state->storage_fd,
		            request->task == SPAWNER_NEW_STORAGE);
	}
}

/* A payload can read its init's command line, which would name a host path and the caller. */
static void hide_command_line(char **argv)
{
	for (char **argument = argv; *argument; argument++) {
		memset(*argument, 0, strlen(*argument));
		if (argument == argv)
			memcpy(*argument, "init", sizeof("init"));
	}
}

/* The socket takes the place of the agent's signal descriptor, which is its first after stderr. */
_Noreturn void spawner_main(const struct spawner *spawner, int socket_fd, char **argv)
{
	const struct launcher *launcher = spawner->launcher;
	struct state state = {launcher, spawner->context, -1, -1};
	struct spawner_request request;
	int fds[2];

	state.has_capabilities = launcher_needs_namespaces(launcher, spawner->context->plan);
	if (leave_stream() < 0 || dup3(socket_fd, CONTROL_FD, O_CLOEXEC) < 0 ||
	    close(socket_fd) < 0 || (state.has_capabilities && shed_capabilities(&state) < 0))
		_exit(1);
	hide_command_line(argv);
	signal(SIGCHLD, SIG_IGN);
	while (packet_receive(CONTROL_FD, &request, sizeof(request), fds, ARRAY_SIZE(fds)) > 0) {
		carry_out(&state, &request, fds);
		packet_close_fds(fds, ARRAY_SIZE(fds));
	}
	_exit(0);
}
