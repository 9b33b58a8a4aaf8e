/* From the lock-down to the exec. Whatever touches a payload's files comes after the first. */
#include "agent/boundary/payload.h"

#include "agent/boundary/lockdown.h"
#include "agent/system/packet.h"
#include "agent/system/pausing.h"
#include "agent/system/store.h"
#include "agent/system/terminal.h"
#include "os/fd.h"

#include <stdlib.h>
#include <string.h>

static char *split_strings(char **list, size_t count, char *at)
{
	for (size_t i = 0; i < count; i++, at += strlen(at) + 1)
		list[i] = at;
	list[count] = NULL;
	return at;
}

static int arrange_streams(const struct launch *launch)
{
	if (launch->mode == LAUNCH_MERGED)
		return dup2(STDOUT_FILENO, STDERR_FILENO);
	if (launch->mode == LAUNCH_TERMINAL)
		return terminal_adopt(
			(struct terminal_size){launch->terminal_rows, launch->terminal_columns});
	return launch->mode == LAUNCH_SHELL ? terminal_adopt_for_jobs() : 0;
}

/* Links lead only where they would for the payload. */
static void send_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0 && packet_send(STDIN_FILENO, "", 1, &fd, 1) == 0)
		_exit(0);
}

_Noreturn void payload_main(const struct lockdown *lockdown, const int fds[JAIL_FD_COUNT])
{
	struct launch launch;
	char *head[3];

	lockdown_apply(lockdown, fds);
	lockdown_read(&launch, sizeof(launch));
	if (launch.mode == LAUNCH_PAUSING && pausing_adopt(CONTROL_FD) < 0)
		lockdown_fail(CONTROL_FD, GATE_LAUNCH);
	char *text = malloc(launch.size);
	char **argv =
		calloc((size_t)launch.argument_count + launch.variable_count + 2, sizeof(char *));
	if (!text || !argv || launch.argument_count == 0)
		lockdown_fail(CONTROL_FD, GATE_EXEC);
	lockdown_read(text, launch.size);
	environ = argv + launch.argument_count + 1;
	split_strings(environ, launch.variable_count,
	              split_strings(argv, launch.argument_count, split_strings(head, 2, text)));
	if (arrange_streams(&launch) < 0)
		lockdown_fail(CONTROL_FD, GATE_TERMINAL);
	lockdown_start(head[0]);
	if (launch.mode == LAUNCH_STORE)
		_exit(store_stdin(argv[0]));
	if (launch.mode == LAUNCH_OPEN)
		send_file(argv[0]);
	else
		execvp(argv[0], argv);
	lockdown_fail(CONTROL_FD, GATE_EXEC);
}
