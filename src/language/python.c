/* Python. */
#include "language/toolchain.h"

#include "base/path.h"
#include "language/python_env.h"

#include <string.h>

/* A hyphen keeps it from shadowing any module. */
#define STAGED_NAME "sandbox-main.py"

/* These make an interpreter load code from elsewhere, perhaps from where a payload can write. */
static bool changes_startup(const struct strings *variables)
{
	static const char *const prefixes[] = {
		"PYTHONPATH=",
		"PYTHONHOME=",
		"PYTHONUSERBASE=",
		"PYTHONPYCACHEPREFIX=",
		"PYTHONPLATLIBDIR=",
		"PYTHONEXECUTABLE=",
		"PYTHONINSPECT=",
		"HOME=",
		"LD_",
		"MATPLOTLIBRC=",
		"MPLCONFIGDIR=",
	};

	for (size_t i = 0; i < variables->count; i++)
		for (size_t p = 0; p < ARRAY_SIZE(prefixes); p++)
			if (strncmp(variables->items[i], prefixes[p], strlen(prefixes[p])) == 0)
				return true;
	return false;
}

static void plan_preloading(struct runtime *runtime)
{
	const struct strings *modules = &runtime->config->preload;
	struct plan *plan = runtime->plan;
	const char *names = modules->items[0];

	for (size_t i = 1; i < modules->count; i++)
		names = arena_printf(runtime->arena, "%s %s", names, modules->items[i]);
	runtime_add_guest(runtime, "template/_sandbox_preload.py");
	strings_add(runtime->arena, &plan->template_env,
	            arena_printf(runtime->arena, "SANDBOX_PRELOAD=%s", names));
	/* matplotlib reads these as it is imported. */
	STRINGS_ADD(runtime->arena, &plan->template_reads,
	            runtime_path(runtime, PLACE_WORK, "matplotlibrc"),
	            runtime_path(runtime, PLACE_HOME, ".config/matplotlib/matplotlibrc"),
	            runtime_path(runtime, PLACE_HOME, ".config/matplotlib/stylelib"));
	plan->template_preloads = true;
}

static void plan_template(struct runtime *runtime)
{
	const sbx_config *config = runtime->config;
	struct arena *arena = runtime->arena;
	struct plan *plan = runtime->plan;

	if (!config->warm || plan->launcher != LAUNCHER_CELL || changes_startup(&config->env) ||
	    changes_startup(&config->env_vars))
		return;
	const char *hook = runtime_add_guest(runtime, "template/sitecustomize.py");
	runtime_add_file(
		runtime,
		arena_printf(arena, "%s/_sandbox_template.abi3.so", path_parent(arena, hook)),
		FILE_PLAIN, guest_content("template.so"));
	STRINGS_ADD(arena, &plan->template_argv, runtime->executable,
	            runtime_path(runtime, PLACE_WORK, STAGED_NAME));
	strings_add(arena, &plan->template_env,
	            arena_printf(arena, "PYTHONPATH=%s", path_parent(arena, hook)));
	if (config->preload.count > 0)
		plan_preloading(runtime);
}

static int prepare(struct runtime *runtime, sbx_error *err)
{
	const char *workers = toolchain_worker_cap(runtime);

	if (runtime->in_image) {
		runtime->executable = "python3";
	} else {
		TRY(python_env_prepare(runtime, err));
		plan_template(runtime);
	}
	/* numpy starts a thread for each processor, and fails past the process limit. */
	if (workers)
		runtime_set_env(runtime, "OMP_NUM_THREADS", workers);
	STRINGS_ADD(runtime->arena, &runtime->probe, runtime->executable, "-V");
	return 0;
}

static int program(struct program *out, const struct runtime *runtime, const struct job *job,
                   sbx_error *err)
{
	(void)err;
	out->run.source = job->source;
	out->run.source_path =
		arena_printf(job->arena, "%s/" STAGED_NAME, runtime->plan->places[PLACE_WORK]);
	STRINGS_ADD(job->arena, &out->run.argv, runtime->executable, out->run.source_path);
	out->run.warm = true;
	return 0;
}

static void install(struct command *out, const struct runtime *runtime, struct arena *arena,
                    const struct strings *libraries)
{
	/* -I: a pip.py in the workspace is not the installer. */
	STRINGS_ADD(arena, &out->argv, runtime->executable, "-I", "-m", "pip", "install",
	            "--disable-pip-version-check", "--no-input", "--no-cache-dir");
	if (!runtime->in_image && !runtime->plan->host_network)
		strings_add(arena, &out->argv, "--no-index");
	strings_add(arena, &out->argv, "--");
	strings_add_all(arena, &out->argv, libraries->items);
}

const struct language python_language = {
	.name = "python",
	.aliases = {"py", "python3"},
	.extensions = {"py"},
	.image = "ghcr.io/vndee/sandbox-python-311-bullseye",
	.plots = true,
	.prepare = prepare,
	.program = program,
	.install = install,
};
