/* What Python has in every sandbox: the template, the hook for plots and the interactive kernel. */
#include "agent/host/python_env.h"
#include "agent/host/python_image.h"
#include "agent/host/toolchain.h"
#include "guest/embedded.h"
#include "os/fd.h"
#include "os/files.h"

#include <stdlib.h>
#include <string.h>

enum {
	SETTING_BYTES = 4096
};

/* These make an interpreter load code from elsewhere, perhaps from where a payload can write. */
static const char *const startup_variables[] = {
	"PYTHONPATH=",       "PYTHONHOME=",
	"PYTHONUSERBASE=",   "PYTHONPYCACHEPREFIX=",
	"PYTHONPLATLIBDIR=", "PYTHONEXECUTABLE=",
	"PYTHONINSPECT=",    "MATPLOTLIBRC=",
	"MPLCONFIGDIR=",     NULL,
};

static void plan_preloading(struct setup *setup, struct strings *env)
{
	struct plan *plan = setup->plan;

	setup_add_guest(setup, "template/_sandbox_generators.py");
	setup_add_guest(setup, "template/_sandbox_preload.py");
	strings_add(setup->arena, env,
	            arena_printf(setup->arena, "SANDBOX_PRELOAD=%s",
	                         strings_join(setup->arena, &plan->wishes.preload, " ")));
	/* Settings that matplotlib, numba and dotenv's users read as they are imported. */
	STRINGS_ADD(setup->arena, &plan->template.reads,
	            setup_path(setup, VOLUME_WORK, "matplotlibrc"),
	            setup_path(setup, VOLUME_WORK, ".numba_config.yaml"),
	            setup_path(setup, VOLUME_WORK, ".env"));
	plan->template.preloads = true;
}

/* Adds the variables with which the interpreter pauses. A container's own path follows ours. */
static void plan_pause(struct setup *setup, struct strings *env)
{
	struct arena *arena = setup->arena;
	const char *dir = path_parent(arena, setup_add_guest(setup, "template/sitecustomize.py"));
	const char *own = setup->plan->in_container ? getenv("PYTHONPATH") : NULL;

	setup_add_guest_at(setup, "template.so",
	                   arena_printf(arena, "%s/_sandbox_template.abi3.so", dir));
	strings_add(arena, env,
	            arena_printf(arena, "PYTHONPATH=%s%s%s", dir, own && *own ? ":" : "",
	                         own ? own : ""));
	if (setup->plan->wishes.preload.count > 0)
		plan_preloading(setup, env);
}

static void plan_template(struct setup *setup)
{
	struct plan *plan = setup->plan;

	plan_pause(setup, &plan->template.env);
	STRINGS_ADD(setup->arena, &plan->template.argv, plan->runtime.executable,
	            setup_path(setup, VOLUME_WORK, STAGED_STEM ".py"));
}

static void plan_image(struct setup *setup)
{
	struct runtime *runtime = &setup->plan->runtime;

	plan_pause(setup, &runtime->pause_env);
	setup_add_guest(setup, "template/_sandbox_image.py");
	strings_add(setup->arena, &runtime->pause_env, "SANDBOX_IMAGE=1");
	runtime->pauses_as_image = true;
}

static void plan_warm_start(struct setup *setup)
{
	if (!setup_may_start_warm(setup, startup_variables))
		return;
	if (setup->sees_host && setup->launcher->enter_template_view)
		plan_template(setup);
	else if (setup->plan->wishes.warm_always)
		plan_image(setup);
}

/* glibc asks for no huge page until it has read these, and a local sandbox has no /sys. */
static void plan_huge_pages(struct setup *setup)
{
	static const char *const paths[] = {"/sys/kernel/mm/transparent_hugepage/enabled",
	                                    "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size"};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_BUFFER text = {0};

		if (file_read(&text, AT_FDCWD, paths[i], SETTING_BYTES) == 0)
			setup_add_file(setup, paths[i], FILE_PLAIN,
			               bytes_of_text(arena_text(setup->arena, buffer_text(&text))));
	}
}

/* Only some processors have them. */
static void plan_memory_programs(struct setup *setup)
{
	for (const struct embedded_file *file = embedded_files; file->name; file++)
		if (strcmp(file->name, "memory_reader") == 0)
			setup_add_guest_program(setup, file->name);
		else if (strcmp(file->name, "memory_writer.so") == 0)
			setup_add_guest(setup, file->name);
}

static void plan_kernel(struct setup *setup)
{
	for (const struct embedded_file *file = embedded_files; file->name; file++)
		if (strncmp(file->name, "kernel", strlen("kernel")) == 0 ||
		    strcmp(file->name, "memory_image.py") == 0)
			setup_add_guest(setup, file->name);
	if (setup->plan->wishes.interactive && !setup->plan->in_container)
		plan_huge_pages(setup);
}

static void plan_plots(struct setup *setup)
{
	setup_add_guest(setup, "plots.py");
	setup_add_guest(setup, "plotting/sitecustomize.py");
	setup_add_file(setup,
	               arena_printf(setup->arena, "%s/plotting/output", setup->plan->guest_dir),
	               FILE_LINK, bytes_of_text(setup_path(setup, VOLUME_ENV, PLOT_DIR_NAME)));
}

static int prepare(struct setup *setup, sbx_error *err)
{
	const char *workers = toolchain_worker_cap(setup);

	if (setup->sees_host)
		TRY(python_env_prepare(setup, err));
	else
		python_image_prepare(setup);
	plan_warm_start(setup);
	if (setup->plan->wishes.may_be_interactive || setup->plan->runtime.pauses_as_image)
		plan_memory_programs(setup);
	if (setup->plan->wishes.may_be_interactive)
		plan_kernel(setup);
	if (setup->plan->wishes.may_plot)
		plan_plots(setup);
	/* numpy starts a thread for each processor, and fails past the process limit. */
	if (workers)
		setup_set_env(setup, "OMP_NUM_THREADS", workers);
	if (setup->plan->runtime.probe.count == 0)
		STRINGS_ADD(setup->arena, &setup->plan->runtime.probe,
		            setup->plan->runtime.executable, "-V");
	return 0;
}

const struct finder python_finder = {"python", prepare};
