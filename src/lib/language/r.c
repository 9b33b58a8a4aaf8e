/* R. */
#include "lib/language/language.h"

static int program(struct program *out, const struct submission *submission, sbx_error *err)
{
	struct arena *arena = submission->arena;

	(void)err;
	submission_interpret(&out->run, submission, "R");
	out->run.warm &= !submission->plot_dir;
	if (submission->plot_dir)
		STRINGS_ADD(arena, &out->run.env,
		            arena_printf(arena, "LLM_SANDBOX_PLOTS=%s", submission->plot_dir),
		            arena_printf(arena, "R_PROFILE_USER=%s/plots.R",
		                         submission->runtime->guest_dir));
	return 0;
}

static void install(struct command *out, const struct plan *plan, const struct runtime *runtime,
                    struct arena *arena, const struct strings *libraries)
{
	STRINGS_ADD(arena, &out->argv, runtime->executable,
	            arena_printf(arena, "%s/install.R", runtime->guest_dir),
	            arena_printf(arena, "%s/R", plan->volumes[VOLUME_ENV]));
	strings_add_all(arena, &out->argv, libraries->items);
}

const struct language r_language = {
	.name = "r",
	.extensions = {"r"},
	.image = "ghcr.io/vndee/sandbox-r-451-bullseye",
	.plots = true,
	.starts_warm = true,
	.program = program,
	.install = install,
};
