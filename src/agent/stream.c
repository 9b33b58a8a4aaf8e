/* The agent's end of the stream, and the one place where it waits. */
#include "agent/agent.h"

#include "agent/cell/lockdown.h"
#include "base/clock.h"
#include "base/fd.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
	LAST_WORDS_MS = 2000
};

enum watch {
	WATCH_IN,
	WATCH_OUT,
	WATCH_SIGNALS,
	WATCH_STOCK,
	WATCH_TEMPLATE,
	WATCH_TEMPLATE_LOG,
	WATCH_STRAY_OUTPUT,
	WATCH_STRAY_ERRORS,
	WATCH_COUNT
};

/* SIGPIPE is blocked, not ignored, so that no payload inherits it ignored. */
static int take_signals(struct agent *agent)
{
	static const int taken[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
	sigset_t signals;

	signals_reset();
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(&signals, taken[i]);
	agent->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	return agent->signal_fd < 0 ? -1 : sigprocmask(SIG_SETMASK, &signals, NULL);
}

int agent_init(struct agent *agent, char **argv, sbx_error *err)
{
	*agent = (struct agent){
		.argv = argv,
		.channel = {.in_fd = STDIN_FILENO,
	                    .out_fd = STDOUT_FILENO,
	                    .max_body_bytes = FRAME_MAX_TO_AGENT},
		.cgroup.events_fd = -1,
		.program_fd = -1,
		.stock.writable = PLACES_OF_RUN,
		.template = {.socket_fd = -1, .log_fd = -1},
	};
	storage_init(&agent->storage, &agent->plan);
	umask(022);
	if (take_signals(agent) < 0 || fd_set_nonblocking(STDIN_FILENO) < 0 ||
	    fd_set_nonblocking(STDOUT_FILENO) < 0)
		return fail_errno(err, SBX_ESANDBOX, "start the agent");
	return 0;
}

static int end_on_failure(struct agent *agent, int code)
{
	agent->ending |= code < 0;
	return code;
}

int agent_next_frame(struct frame *frame, struct agent *agent, sbx_error *err)
{
	return end_on_failure(agent, channel_next(frame, &agent->channel, err));
}

int agent_receive_plan(struct agent *agent, sbx_error *err)
{
	struct frame frame;
	uint64_t version = 0;
	int found;

	while ((found = agent_next_frame(&frame, agent, err)) == 0)
		TRY(agent_wait(agent, NULL, 0, 0, err));
	TRY(found);
	agent->id = frame.id;
	codec_u64(&(struct codec){.in = frame.body}, &version);
	if ((frame.type != FRAME_OPEN && frame.type != FRAME_SWEEP) || version != WIRE_VERSION)
		return fail(err, SBX_ESANDBOX,
		            "the agent is not of the library's version; install llm-sandbox again");
	TRY(message_read(&agent->plan, codec_plan, frame.body, &agent->arena, err));
	agent->launcher = launcher_find(agent->plan.launcher);
	return (int)frame.type;
}

static int take_signal(struct agent *agent, sbx_error *err)
{
	struct signalfd_siginfo info;

	if (read(agent->signal_fd, &info, sizeof(info)) == sizeof(info) &&
	    info.ssi_signo != SIGCHLD)
		return fail(err, SBX_ESANDBOX, "the sandbox was ended by signal %u",
		            info.ssi_signo);
	while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
		continue;
	return 0;
}

static int wait_once(struct agent *agent, struct pollfd *watched, size_t count,
                     uint64_t deadline_ns, sbx_error *err)
{
	struct channel *channel = &agent->channel;
	struct pollfd all[WATCH_COUNT + AGENT_WAIT_MAX_FDS] = {
		[WATCH_IN] = {.fd = channel->in_fd, .events = POLLIN},
		[WATCH_OUT] = {.fd = channel_unsent(channel) ? channel->out_fd : -1,
	                       .events = POLLOUT},
		[WATCH_SIGNALS] = {.fd = agent->signal_fd, .events = POLLIN},
		[WATCH_STOCK] = {.fd = stock_fd(&agent->stock), .events = POLLIN},
		[WATCH_TEMPLATE] = {.fd = agent->template.socket_fd,
	                            .events = agent->template.ready ? 0 : POLLIN},
		[WATCH_TEMPLATE_LOG] = {.fd = agent->template.log_fd, .events = POLLIN},
		[WATCH_STRAY_OUTPUT] = {.fd = resident_stray_fd(&agent->resident, STDOUT_FILENO),
	                                .events = POLLIN},
		[WATCH_STRAY_ERRORS] = {.fd = resident_stray_fd(&agent->resident, STDERR_FILENO),
	                                .events = POLLIN},
	};
	uint64_t now = deadline_ns ? clock_now_ns() : 0;
	const struct timespec left = clock_timespec(deadline_ns > now ? deadline_ns - now : 0);

	for (size_t i = 0; i < count; i++)
		all[WATCH_COUNT + i] =
			(struct pollfd){.fd = watched[i].fd, .events = watched[i].events};
	if (ppoll(all, WATCH_COUNT + count, deadline_ns ? &left : NULL, NULL) < 0 && errno != EINTR)
		return fail_errno(err, SBX_ESANDBOX, "wait in the agent");
	for (size_t i = 0; i < count; i++)
		watched[i].revents = all[WATCH_COUNT + i].revents;

	if (all[WATCH_SIGNALS].revents)
		TRY(take_signal(agent, err));
	if (all[WATCH_STOCK].revents)
		stock_hear(agent);
	if (all[WATCH_TEMPLATE_LOG].revents)
		template_read_log(&agent->template);
	if (all[WATCH_TEMPLATE].revents)
		template_hear(agent);
	if (all[WATCH_STRAY_OUTPUT].revents || all[WATCH_STRAY_ERRORS].revents)
		resident_drop_output(&agent->resident);
	if (all[WATCH_OUT].revents)
		TRY(channel_flush(channel, err));
	return all[WATCH_IN].revents && channel_fill(channel, err) < 0 ? err->code : 0;
}

int agent_wait(struct agent *agent, struct pollfd *watched, size_t count, uint64_t deadline_ns,
               sbx_error *err)
{
	TRY(end_on_failure(agent, channel_flush(&agent->channel, err)));
	stock_refill(agent);
	if (agent->stock.resume_ns && (!deadline_ns || agent->stock.resume_ns < deadline_ns))
		deadline_ns = agent->stock.resume_ns;
	return end_on_failure(agent, wait_once(agent, watched, count, deadline_ns, err));
}

void agent_send(struct agent *agent, enum frame_type type, struct bytes body)
{
	channel_add(&agent->channel, type, agent->id, body);
}

void agent_send_error(struct agent *agent, const sbx_error *err)
{
	const struct failure failure = {(uint32_t)-err->code, (uint32_t)err->os_errno, err->message,
	                                agent->ending};

	message_send(&agent->channel, FRAME_ERROR, agent->id, codec_failure, &failure);
	if (agent->ending)
		channel_drain(&agent->channel, clock_after_ms(LAST_WORDS_MS), NULL);
}
