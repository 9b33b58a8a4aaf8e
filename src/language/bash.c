/* Bash. */
#include "language/toolchain.h"

static int prepare(struct runtime *runtime, sbx_error *err)
{
	static const struct toolchain_query query = {.names = {"bash"},
	                                             .remedy = "the package bash"};
	struct toolchain toolchain;

	TRY(toolchain_find(&toolchain, runtime, &query, err));
	STRINGS_ADD(runtime->arena, &runtime->probe, runtime->executable, "-c", ":");
	return 0;
}

static int program(struct program *out, const struct runtime *runtime, const struct job *job,
                   sbx_error *err)
{
	(void)err;
	strings_add(job->arena, &out->run.argv, runtime->executable);
	toolchain_stage(&out->run, runtime, job, "sh");
	return 0;
}

const struct language bash_language = {
	.name = "bash",
	.aliases = {"sh", "shell"},
	.extensions = {"sh", "bash"},
	.image = "docker.io/library/debian:bookworm-slim",
	.prepare = prepare,
	.program = program,
};
