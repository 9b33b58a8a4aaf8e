/* llm-sandbox-agent: one static program in each of the roles that run outside the caller. */
#include "agent/agent.h"

#include "agent/cell/init.h"
#include "agent/keeper.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A container is the boundary, and its engine removes it: there is nothing to guard. */
static int serve_in_container(struct agent *agent)
{
	sbx_error error;
	int type = agent_receive_plan(agent, &error);

	if (type >= 0 && agent->plan.launcher != LAUNCHER_PLAIN)
		type = fail(&error, SBX_ESANDBOX,
		            "this agent was not started to build a local sandbox");
	if (type < 0) {
		agent->ending = true;
		agent_send_error(agent, &error);
		return 1;
	}
	agent_serve(agent);
	return 0;
}

int main(int argc, char **argv)
{
	const char *role = argc > 1 ? argv[1] : "";
	bool local = strcmp(role, "local") == 0 && argc == 3;
	struct agent agent;
	sbx_error error;

	if (strcmp(role, "init") == 0)
		init_main(argv + 2);
	if (strcmp(role, "keep") == 0)
		return keeper_main(argv + 2);
	if ((argc > 1 && !local) || isatty(STDIN_FILENO)) {
		fputs("llm-sandbox-agent is started by libllmsandbox; the command is llm-sandbox\n",
		      stderr);
		return 2;
	}
	if (agent_init(&agent, argv, &error) < 0) {
		fprintf(stderr, "llm-sandbox-agent: %s\n", error.message);
		return 1;
	}
	return local ? guardian_main(&agent, argv[2]) : serve_in_container(&agent);
}
