/* Finding R. */
#include "agent/host/toolchain.h"

#include <stdlib.h>

static const struct toolchain_query query = {
	.names = {"Rscript"},
	.needs = {"share/R", "/etc/R"},
	.remedy = "R (Debian: r-base-core)",
	.locate = {"-e", "cat(R.home())"},
	.below_located = "/bin/Rscript",
	.landmark = "lib/R",
	.commands = {"Rscript", "R"},
	.site_settings = {"lib/R/etc/Renviron.site", "lib/R/etc/Rprofile.site"},
};

/* The script takes the place of the user's profile. R loads those packages as it starts. */
static void plan_pause(struct setup *setup)
{
	static const char *const settings[] = {".Rprofile", ".Renviron"};
	static const char *const packages[] = {"R/compiler",  "R/datasets", "R/graphics",
	                                       "R/grDevices", "R/methods",  "R/stats",
	                                       "R/utils"};
	struct strings *reads = &setup->plan->template.reads;
	struct strings *env = &setup->plan->runtime.pause_env;
	struct arena *arena = setup->arena;
	const char *tmp = plan_variable(setup->plan, "TMPDIR");

	STRINGS_ADD(arena, env, "TMPDIR=/dev/shm",
	            arena_printf(arena, "R_PROFILE_USER=%s", setup_add_guest(setup, "pause.R")));
	if (!tmp && setup->plan->in_container)
		tmp = getenv("TMPDIR");
	if (tmp)
		strings_add(arena, env, arena_printf(arena, "LLM_SANDBOX_TMPDIR=%s", tmp));
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		STRINGS_ADD(arena, reads, setup_path(setup, VOLUME_WORK, settings[i]),
		            setup_path(setup, VOLUME_HOME, settings[i]));
	for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
		strings_add(arena, reads, setup_path(setup, VOLUME_ENV, packages[i]));
}

static int prepare(struct setup *setup, sbx_error *err)
{
	const char *workers = toolchain_worker_cap(setup);
	struct toolchain toolchain;

	TRY(toolchain_find(&toolchain, setup, &query, err));
	setup_add_file(setup, setup_path(setup, VOLUME_ENV, "R"), FILE_DIRECTORY,
	               bytes_of_text(""));
	setup_set_env(setup, "R_LIBS_USER", toolchain_search_path(setup, "R"));
	if (setup->sees_host)
		grants_add_path(setup, "/etc/alternatives"); /* It leads to BLAS. */
	/* Otherwise R asks systemd, and warns that it is not there. */
	if (!setup->plan->in_container && !plan_variable(setup->plan, "TZ"))
		setup_set_env(setup, "TZ", "UTC");
	/* OpenBLAS takes a large buffer for each thread as it loads. */
	if (plan_memory_bytes(setup->plan))
		workers = "1";
	if (workers)
		setup_set_env(setup, "OMP_NUM_THREADS", workers);
	if (setup_may_start_warm(setup, (const char *const[]){"R_", NULL}) &&
	    !(setup->plan->in_container && getenv("R_PROFILE_USER")))
		plan_pause(setup);
	setup_add_guest(setup, "install.R");
	setup_add_guest(setup, "plots.R");
	STRINGS_ADD(setup->arena, &setup->plan->runtime.probe, setup->plan->runtime.executable,
	            "--version");
	return 0;
}

static void offer(struct setup *setup)
{
	struct toolchain toolchain;

	toolchain_offer(&toolchain, setup, &query);
}

const struct finder r_finder = {"r", prepare, offer};
