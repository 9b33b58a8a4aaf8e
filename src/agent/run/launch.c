/* Giving an armed jail its command. */
#include "agent/run/jail.h"

#include "agent/run/network.h"
#include "agent/system/packet.h"
#include "os/clock.h"
#include "os/fd.h"

#include <string.h>

enum {
	PAUSE_PATIENCE_MS = 10000
};

static void add_strings(struct buffer *message, const char *const *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_add(message, items[i], strlen(items[i]) + 1);
}

static void append_directory(struct arena *arena, struct strings *env, const char *name,
                             const char *dir)
{
	const char *before = strings_get(env, name);

	strings_put(arena, env,
	            arena_printf(arena, "%s=%s%s%s", name, before ? before : "",
	                         before && *before ? ":" : "", dir));
}

static struct strings environment_of(struct arena *arena, const struct jail_parts *parts,
                                     const struct command *command)
{
	struct strings env = {0};

	strings_add_all(arena, &env, parts->spawner->context->env.items);
	for (size_t i = 0; i < command->env.count; i++)
		strings_put(arena, &env, command->env.items[i]);
	network_add_variables(arena, &env, &parts->network_env, &command->env);
	if (parts->tools_in_variables) {
		const char *dir =
			arena_printf(arena, "%s/" TOOLS_DIR_NAME, parts->plan->volumes[VOLUME_ENV]);

		append_directory(arena, &env, "PATH", dir);
		append_directory(arena, &env, "PYTHONPATH", dir);
	}
	return env;
}

static int write_launch(struct jail *jail, const struct command *command, enum launch_mode mode,
                        sbx_error *err)
{
	const char *const head[] = {command->cwd, command->warm_prelude};
	struct launch launch = {.mode = mode,
	                        .terminal_rows = command->terminal.rows,
	                        .terminal_columns = command->terminal.columns};
	struct buffer *message = &jail->launch;
	AUTO_ARENA arena = {0};

	buffer_add(message, &launch, sizeof(launch));
	add_strings(message, head, ARRAY_SIZE(head));
	if (!jail->kind.warm) {
		struct strings env = environment_of(&arena, jail->parts, command);

		add_strings(message, command->argv.items,
		            launch.argument_count = (uint32_t)command->argv.count);
		add_strings(message, env.items, launch.variable_count = (uint32_t)env.count);
	}
	if (message->failed || arena.failed)
		return fail_memory(err);
	launch.size = (uint32_t)(message->size - sizeof(launch));
	memcpy(message->data, &launch, sizeof(launch));
	return 0;
}

/* A process that has died meanwhile shows itself by not pausing. */
int jail_start_pausing(struct jail *jail, const struct command *command, const int *files,
                       size_t file_count, sbx_error *err)
{
	uint64_t stack_bytes = plan_stack_bytes(jail->parts->plan);
	AUTO_CLOSE int their_paused = -1, their_go = -1;

	if (fd_pipe(&jail->paused_fd, &their_paused) < 0 || fd_pipe(&their_go, &jail->go_fd) < 0 ||
	    fd_set_nonblocking(jail->paused_fd) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make a command's pipes");
	int fds[PAUSE_FD_COUNT] = {their_paused, their_go};
	for (size_t i = 0; i < file_count; i++)
		fds[2 + i] = files[i];
	TRY(write_launch(jail, command, LAUNCH_PAUSING, err));
	if (fd_write_all(jail->gate_fd, jail->launch.data, sizeof(struct launch)) == 0)
		packet_send(jail->gate_fd, &stack_bytes, sizeof(stack_bytes), fds, 2 + file_count);
	buffer_drop(&jail->launch, sizeof(struct launch));
	jail_send_launch(jail);
	jail->given_up_ns = clock_after_ms(PAUSE_PATIENCE_MS);
	return 0;
}

int jail_await_pause(struct jail *jail, struct job *job)
{
	char byte;

	if (jail->paused_fd < 0)
		return 1;
	ssize_t got = read(jail->paused_fd, &byte, 1);
	if (got == 1) {
		close_fd(&jail->paused_fd);
		return 1;
	}
	if (got == 0 || clock_now_ns() >= jail->given_up_ns)
		return -1;
	jail_send_launch(jail);
	if (jail->launch.size > 0)
		job_wait_for(job, jail->gate_fd, POLLOUT);
	job_wait_for(job, jail->paused_fd, POLLIN);
	job_wait_until(job, jail->given_up_ns);
	return 0;
}

static void let_go(struct jail *jail, const char *prelude)
{
	AUTO_BUFFER word = {0};

	buffer_printf(&word, "+%s", prelude);
	fd_write_all(jail->go_fd, word.data, word.size);
	close_fd(&jail->go_fd);
	jail->has_paused = true;
}

int jail_start(struct jail *jail, const struct command *command, sbx_error *err)
{
	if (jail->go_fd >= 0)
		let_go(jail, command->warm_prelude);
	else
		TRY(write_launch(jail, command, jail->kind.mode, err));
	jail_send_launch(jail);
	jail->state = JAIL_RUNNING;
	jail_watch_cpu(jail);
	return 0;
}
