/* Building and arming a jail. */
#include "agent/run/jail.h"

#include "agent/launcher/external.h"
#include "agent/system/packet.h"
#include "os/fd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

bool jail_await_armed(struct jail *jail)
{
	struct template *template = jail->parts->template;
	bool forking = jail->forking;

	jail->forking = false;
	if (!jail->kind.warm)
		return true;
	return jail->template_generation == template->generation &&
	       (!forking || template_await_fork(template));
}

void jail_free(struct jail **pointer)
{
	struct jail *jail = *pointer;

	if (!jail)
		return;
	jail_await_armed(jail);
	int own[] = {jail->control_fd, jail->init_fd,   jail->log_fd,
	             jail->stdin_fd,   jail->stdout_fd, jail->stderr_fd,
	             jail->gate_fd,    jail->paused_fd, jail->go_fd};
	packet_close_fds(own, ARRAY_SIZE(own));
	packet_close_fds(jail->fds, JAIL_FD_COUNT);
	if (jail->lasts)
		LIST_REMOVE(jail, link);
	buffer_free(&jail->launch);
	free(jail);
	*pointer = NULL;
}

static int make_sockets(int *ours, int *theirs, int type)
{
	int pair[2];

	TRY(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair));
	*ours = pair[0];
	*theirs = pair[1];
	return 0;
}

/* `*theirs` is for its init. */
static int begin(struct jail **out, int *theirs, struct jail_parts *parts, struct jail_shape shape,
                 sbx_error *err)
{
	struct jail *jail = *out = malloc(sizeof(*jail));

	if (!jail)
		return fail_memory(err);
	*jail = (struct jail){
		.parts = parts,
		.number = ++parts->jails_made,
		.kind.shape = shape,
		.control_fd = -1,
		.init_fd = -1,
		.log_fd = -1,
		.stdin_fd = -1,
		.stdout_fd = -1,
		.stderr_fd = -1,
		.gate_fd = -1,
		.paused_fd = -1,
		.go_fd = -1,
		.gate.step = GATE_STEP_COUNT,
	};
	memset(jail->fds, -1, sizeof(jail->fds));
	if (make_sockets(&jail->control_fd, theirs, SOCK_SEQPACKET) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the socket of a command's init");
	return 0;
}

int jail_new(struct jail **out, struct jail_parts *parts, struct jail_shape shape, sbx_error *err)
{
	AUTO_JAIL *jail = NULL;
	AUTO_CLOSE int theirs = -1;

	TRY(begin(&jail, &theirs, parts, shape, err));
	if (parts->spawner->launcher->program &&
	    (jail->log_fd = file_in_memory((struct bytes){0})) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the log of a command's launcher");
	TRY(jail->init_pid = spawner_launch(parts->spawner, shape,
	                                    (struct launch_fds){theirs, jail->log_fd}, err));
	*out = jail;
	jail = NULL;
	return 0;
}

int jail_new_guest(struct jail **out, struct jail_parts *parts, sbx_error *err)
{
	const struct jail *shared = parts->shared;
	AUTO_JAIL *jail = NULL;
	AUTO_CLOSE int theirs = -1;

	TRY(begin(&jail, &theirs, parts, shared->kind.shape, err));
	jail->init_pid = shared->init_pid;
	if ((shared->init_fd >= 0 &&
	     (jail->init_fd = fcntl(shared->init_fd, F_DUPFD_CLOEXEC, 0)) < 0) ||
	    packet_send(shared->control_fd, &(uint32_t){ORDER_ADMIT}, sizeof(uint32_t), &theirs,
	                1) < 0)
		return fail_errno(err, SBX_ESANDBOX, "join the session's processes");
	jail->state = JAIL_BARE;
	*out = jail;
	jail = NULL;
	return 0;
}

int jail_hear_hello(struct jail *jail, struct job *job, sbx_error *err)
{
	struct hello hello;

	if (jail->state != JAIL_BUILDING || !job_take_event(job, jail->control_fd))
		return 0;
	if (packet_receive(jail->control_fd, &hello, sizeof(hello), jail->fds, JAIL_FD_COUNT) <
	    (ssize_t)offsetof(struct hello, failure))
		return jail->log_fd >= 0
		               ? external_explain(jail->parts->spawner->context, jail->log_fd, err)
		               : fail(err, SBX_ESANDBOX, "the sandbox's init died as it started");
	if (hello.code < 0) {
		error_format(err, hello.code, 0, "%.*s", (int)sizeof(hello.failure), hello.failure);
		if (err)
			err->os_errno = hello.os_errno;
		return hello.code;
	}
	close_fd(&jail->log_fd);
	jail->init_fd = take_fd(&jail->fds[JAIL_FD_INIT]);
	jail->landlock_abi = hello.landlock_abi;
	jail->state = JAIL_BARE;
	return 0;
}

int jail_await_hello(struct jail *jail, struct job *job, sbx_error *err)
{
	TRY(jail_hear_hello(jail, job, err));
	if (jail->state == JAIL_BUILDING)
		job_wait_for(job, jail->control_fd, POLLIN);
	return jail->state != JAIL_BUILDING;
}

/* Returns how much of the order is in use. */
static size_t write_order(struct order *order, const struct jail *jail)
{
	const struct jail_parts *parts = jail->parts;
	const struct launcher *launcher = parts->spawner->launcher;
	struct lockdown *lockdown = &order->lockdown;

	memset(order, 0, offsetof(struct order, lockdown.filter));
	order->type = ORDER_ARM;
	lockdown->confined = launcher->confines;
	lockdown->subreaper = jail->kind.workload == WORKLOAD_INTERPRETER;
	lockdown->is_guest = jail->kind.is_guest;
	lockdown->counts_apart = launcher->shares_user_namespace && parts->plan->limits.processes;
	const struct limits limits =
		jail->kind.resumes ? image_limits(&parts->image, parts->plan) : parts->plan->limits;
	limits_plan(lockdown, &limits, jail->kind.workload);
	lockdown->filter_length = (uint32_t)(parts->filter.size / sizeof(*lockdown->filter));
	memcpy(lockdown->filter, buffer_text(&parts->filter), parts->filter.size);
	return offsetof(struct order, lockdown.filter) + parts->filter.size;
}

static int make_pipe(int *read_end, int *write_end, const int *ours)
{
	return fd_pipe(read_end, write_end) < 0 ? -1 : fcntl(*ours, F_SETFL, O_NONBLOCK);
}

/* It stays empty until the command comes. The payload's descriptor can only read. */
static int make_input_file(struct jail *jail)
{
	char path[32];

	jail->stdin_fd = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (jail->stdin_fd < 0 || fchmod(jail->stdin_fd, 0444) < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", jail->stdin_fd);
	return jail->fds[JAIL_FD_STDIN] = open(path, O_RDONLY | O_CLOEXEC);
}

static int make_input(struct jail *jail)
{
	if (jail->kind.input == INPUT_FILE)
		return make_input_file(jail);
	if (jail->kind.input == INPUT_PIPE)
		return make_pipe(&jail->fds[JAIL_FD_STDIN], &jail->stdin_fd, &jail->stdin_fd);
	TRY(make_sockets(&jail->stdin_fd, &jail->fds[JAIL_FD_STDIN],
	                 jail->kind.input == INPUT_STREAM ? SOCK_STREAM : SOCK_SEQPACKET));
	return fd_set_nonblocking(jail->stdin_fd);
}

static int make_streams(struct jail *jail)
{
	TRY(make_input(jail));
	TRY(make_pipe(&jail->stdout_fd, &jail->fds[JAIL_FD_STDOUT], &jail->stdout_fd));
	TRY(make_pipe(&jail->stderr_fd, &jail->fds[JAIL_FD_STDERR], &jail->stderr_fd));
	return make_sockets(&jail->gate_fd, &jail->fds[JAIL_FD_GATE], SOCK_STREAM);
}

const struct cgroup *jail_cgroup(const struct jail *jail)
{
	return jail->kind.workload == WORKLOAD_TOOL ? &jail->parts->tools_cgroup
	                                            : &jail->parts->cgroup;
}

int jail_arm(struct jail *jail, struct jail_kind kind, sbx_error *err)
{
	struct template *template = jail->parts->template;
	int fds[JAIL_FD_COUNT];
	struct order order;

	jail->kind = kind;
	if (jail->parts->filter.size > sizeof(order.lockdown.filter))
		return fail(err, SBX_EINVAL, "the syscall filter is too long for the kernel");
	if (make_streams(jail) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make a command's pipes");
	/* The init's own child is in the namespaces already. */
	if (!kind.warm)
		packet_close_fds(&jail->fds[JAIL_FD_MOUNT_NS],
		                 JAIL_FD_PID_NS - JAIL_FD_MOUNT_NS + 1);
	memcpy(fds, jail->fds, sizeof(fds));
	const struct cgroup *cgroup = jail_cgroup(jail);
	for (size_t i = 0; i < cgroup->join_count; i++)
		fds[JAIL_FD_CGROUP + i] = cgroup->join_fds[i];
	if (packet_send(kind.warm ? template->socket_fd : jail->control_fd, &order,
	                write_order(&order, jail), fds, JAIL_FD_COUNT) < 0)
		return fail_errno(err, SBX_ESANDBOX, "prepare a command's process");
	packet_close_fds(jail->fds, JAIL_FD_COUNT);
	jail->state = JAIL_ARMED;
	jail->template_generation = template->generation;
	if (kind.warm)
		jail->forking = template->forking = true;
	return 0;
}

int jail_share(struct jail *jail, sbx_error *err)
{
	struct order order;

	write_order(&order, jail);
	order.type = ORDER_SHARE;
	if (packet_send(jail->control_fd, &order, offsetof(struct order, lockdown.filter),
	                jail->fds, JAIL_FD_LANDLOCK + 1) < 0)
		return fail_errno(err, SBX_ESANDBOX, "prepare for the session's processes");
	packet_close_fds(jail->fds, JAIL_FD_COUNT);
	jail->state = JAIL_RUNNING;
	jail_let_last(jail);
	return 0;
}

/* A waiting process has nothing to say, so anything on its sockets means that it has died. */
bool jail_is_fit(struct jail *jail)
{
	struct pollfd sockets[] = {{.fd = jail->control_fd, .events = POLLIN},
	                           {.fd = jail->gate_fd, .events = POLLIN}};

	return jail->state == JAIL_BUILDING ||
	       (jail_await_armed(jail) && poll(sockets, ARRAY_SIZE(sockets), 0) == 0);
}

void jail_watch_cpu(struct jail *jail)
{
	uint64_t cpu_ns = jail->parts->plan->limits.cpu_ns;

	jail->over_cpu = false;
	if (cpu_ns && jail->kind.workload != WORKLOAD_TOOL)
		jail_order(jail,
		           jail->kind.workload == WORKLOAD_INTERPRETER ? ORDER_RENEW_CPU
		                                                       : ORDER_WATCH_CPU,
		           cpu_ns);
}

void jail_let_last(struct jail *jail)
{
	/* A guest is paused with the shared jail. */
	jail->lasts = !jail->kind.is_guest;
	if (jail->lasts)
		LIST_INSERT_HEAD(&jail->parts->lasting, jail, link);
}
