/* Putting the agent's parts together. To add a kind of job, give it a row in serve_jobs(). */
#include "agent/serve.h"

#include "agent/boundary/agent_filter.h"
#include "agent/files/jobs.h"
#include "agent/host/language_job.h"
#include "agent/run/early.h"
#include "agent/run/lease.h"
#include "agent/run/runner.h"
#include "agent/run/shared.h"
#include "agent/system/process.h"
#include "agent/system/reaper.h"

#include <sys/socket.h>
#include <unistd.h>

int agent_receive_plan(struct agent *agent, bool in_container, sbx_error *err)
{
	const struct frame *frame = &agent->first;
	uint64_t version = 0;

	TRY(loop_receive(&agent->first, &agent->loop, err));
	codec_u64(&(struct codec){.in = frame->body}, &version);
	if ((frame->type != FRAME_OPEN && frame->type != FRAME_SWEEP) ||
	    version != PROTOCOL_VERSION)
		return fail(err, SBX_ESANDBOX,
		            "the agent is not of the library's version; install llm-sandbox again");
	TRY(message_read(&agent->plan, codec_plan, frame->body, &agent->arena, err));
	agent->launcher = launcher_find(agent->plan.launcher);
	agent->context = (struct launch_context){.arena = &agent->arena, .plan = &agent->plan};
	if (!agent->launcher || agent->launcher->confines == in_container ||
	    agent->plan.in_container != in_container)
		return fail(err, SBX_ESANDBOX, "the agent was not started to use that launcher");
	return 0;
}

/* A local agent has no environment by now; in a container it has the image's. */
static struct strings build_environment(const struct plan *plan, struct arena *arena)
{
	struct strings env = {0};

	strings_add_all(arena, &env, (const char *const *)environ);
	for (size_t i = 0; i < plan->env.count; i++)
		strings_put(arena, &env, plan->env.items[i]);
	const char *path = strings_get(&env, "PATH");
	if (!path)
		path = "/usr/local/bin:/usr/bin:/bin";
	for (size_t i = plan->path.count; i-- > 0;)
		path = arena_printf(arena, "%s:%s", plan->path.items[i], path);
	strings_put(arena, &env, arena_printf(arena, "PATH=%s", path));
	for (size_t i = 0; i < plan->wishes.env.count; i++)
		strings_put(arena, &env, plan->wishes.env.items[i]);
	network_add_variables(arena, &env, &plan->network_env, &(struct strings){0});
	return env;
}

/* Commands do not inherit it: the spawner was forked before, and the plain launcher sets it back.
 */
static void make_room_for_descriptors(struct rlimit limit)
{
	if (limit.rlim_cur >= MAX_AGENT_FDS)
		return;
	limit.rlim_cur = limit.rlim_max < MAX_AGENT_FDS ? limit.rlim_max : MAX_AGENT_FDS;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* The template starts early: all the rest happens while its interpreter loads. */
static int separate_privileges(struct agent *agent, struct spawner *spawner,
                               struct template *template, int *door_fd, sbx_error *err)
{
	struct launch_context *context = &agent->context;
	bool confines = agent->launcher->confines;

	context->env = build_environment(&agent->plan, &agent->arena);
	getrlimit(RLIMIT_NOFILE, &context->open_files);
	if (confines)
		mounts_plan(&context->mounts, &agent->arena, &agent->plan);
	if (agent->arena.failed)
		return fail_memory(err);
	TRY(agent->launcher->open(context, err));
	if (confines)
		TRY(spawner_start(spawner, agent->argv, err));
	TRY(template_start(template, err));
	make_room_for_descriptors(context->open_files);
	context->is_filtered = confines;
	*door_fd = confines ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
	/* In a container the agent has just what its payloads have, and needs that to copy for
	 * them. */
	return confines ? agent_confine(err) : 0;
}

static int serve_jobs(struct agent *agent, struct runner *runner, sbx_error *err)
{
	struct storage *storage = runner->storage;
	struct loop *loop = &agent->loop;
	const struct job_row rows[] = {
		{FRAME_OPEN, &open_job, runner},
		{FRAME_RESET, &reset_job, runner},
		{FRAME_RUN, &command_job, runner},
		{FRAME_CELL, &cell_job, runner},
		{FRAME_START, &process_job, runner},
		{FRAME_SHELL, &shell_job, runner},
		{FRAME_END_SHELL, &end_shell_job, runner},
		{FRAME_OFFER_TOOLS, &offer_tools_job, runner},
		{FRAME_NEXT_TOOL_CALL, &tool_call_job, runner},
		{FRAME_AWAIT_PORT, &await_port_job, runner},
		{FRAME_CONNECT, &connection_job, runner},
		{FRAME_NETWORK, &network_job, runner},
		{FRAME_ACCEPT, &accept_job, runner},
		{FRAME_DENIED, &denied_job, runner},
		{FRAME_LANGUAGE, &language_job, storage},
		{FRAME_PUT, &put_job, storage},
		{FRAME_GET, &get_job, storage},
		{FRAME_REMOVE, &remove_job, storage},
		{FRAME_FETCH, &fetch_job, runner},
		{FRAME_CHANGE, &change_job, storage},
		{FRAME_MARK, &mark_job, storage},
		{FRAME_CHANGES, &changes_job, storage},
		{FRAME_PACK, &pack_job, runner},
		{FRAME_UNPACK, &unpack_job, storage},
		{0},
	};

	runner->early = early_new(&agent->arena, runner);
	if (!runner->early)
		return fail_memory(err);
	/* The last is stepped first. */
	TRY(loop_add_service(loop, &early_service, runner->early, err));
	TRY(loop_add_service(loop, &warm_check_service, runner, err));
	TRY(loop_add_service(loop, &spares_service, &runner->spares, err));
	TRY(loop_add_service(loop, &undo_service, &runner->undo, err));
	TRY(loop_add_service(loop, &shared_service, &runner->parts, err));
	TRY(loop_add_service(loop, &template_service, runner->parts.template, err));
	return loop_run(loop, rows, &agent->first, err);
}

void agent_serve(struct agent *agent)
{
	struct spawner spawner = {agent->launcher, &agent->context, .socket_fd = -1};
	struct storage storage;
	struct template template = {&agent->plan, &spawner, &storage, .socket_fd = -1,
	                            .log_fd = -1};
	struct runner runner = {
		.storage = &storage,
		.parts = {&agent->plan, &spawner, &template, .cgroup = agent->cgroup,
	                  .tools_cgroup = agent->tools_cgroup},
		.spares.parts = &runner.parts,
		.undo = {&storage, &runner.parts},
		.network.listener_fd = -1,
		.tools_fd = -1,
	};
	sbx_error error;

	storage_init(&storage, &agent->plan, &spawner);
	if (separate_privileges(agent, &spawner, &template, &runner.network.door_fd, &error) == 0)
		serve_jobs(agent, &runner, &error);
	loop_say_last_words(&agent->loop, &error);
	/* A container may be someone else's, and outlast us. */
	if (agent->plan.in_container) {
		reaper_end_all();
		loop_end_jobs(&agent->loop);
	}
	if (agent->launcher->close)
		agent->launcher->close(&agent->context);
}
