/* Python. */
#include "lib/language/language.h"

#include "base/path.h"
#include "lib/language/python_source.h"

#include <string.h>
#include <strings.h>

#define PLOT_HOOK "plotting/sitecustomize.py"

/* Python reads a byte order mark itself, as a statement of the encoding. */
static void stage(struct command *command, const struct submission *submission)
{
	submission_stage(command, submission, "py");
	command->source = submission->source;
}

static void check_syntax(struct command *compile, const struct submission *submission)
{
	static const char script[] = "import sys\n"
				     "sys.tracebacklimit = 0\n"
				     "compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";

	STRINGS_ADD(submission->arena, &compile->argv, submission->runtime->executable, "-I", "-S",
	            "-c", script);
	stage(compile, submission);
}

static void capture_plots(struct command *run, const struct submission *submission)
{
	struct arena *arena = submission->arena;
	const char *hook = arena_printf(arena, "%s/" PLOT_HOOK, submission->runtime->guest_dir);
	const char *dir = path_parent(arena, hook);
	const char *given = submission_variable(submission, "PYTHONPATH");

	run->warm_prelude = hook;
	/* Only a program in the container can know what its image has in the variable. */
	if (submission->plan->in_container)
		STRINGS_ADD(arena, &run->argv, "/bin/sh", "-c",
		            "export PYTHONPATH=\"$0${PYTHONPATH:+:$PYTHONPATH}\"; exec \"$@\"",
		            dir);
	else
		strings_add(arena, &run->env,
		            arena_printf(arena, "PYTHONPATH=%s%s%s", dir,
		                         given && *given ? ":" : "", given ? given : ""));
}

static int program(struct program *out, const struct submission *submission, sbx_error *err)
{
	(void)err;
	if (submission->is_case)
		check_syntax(&out->compile, submission);
	if (submission->plot_dir)
		capture_plots(&out->run, submission);
	strings_add(submission->arena, &out->run.argv, submission->runtime->executable);
	stage(&out->run, submission);
	return 0;
}

static void install(struct command *out, const struct plan *plan, const struct runtime *runtime,
                    struct arena *arena, const struct strings *libraries)
{
	(void)plan;
	/* -I: a pip.py in the workspace is not the installer. */
	STRINGS_ADD(arena, &out->argv, runtime->executable, "-I", "-m", "pip", "install",
	            "--disable-pip-version-check", "--no-input", "--no-cache-dir", "--");
	strings_add_all(arena, &out->argv, libraries->items);
}

/* The length of NAME, if the path is that of a package's record: site-packages/NAME-1.0.dist-info.
 */
static size_t recorded_name_size(const char *path)
{
	const char *ending = strrchr(path, '.');

	return ending && strcmp(ending, ".dist-info") == 0 ? strcspn(path_name(path), "-") : 0;
}

static void make_way(struct strings *argv, const struct runtime *runtime, struct arena *arena,
                     const struct strings *coming, const struct strings *foreign)
{
	for (size_t i = 0; i < foreign->count; i++) {
		const char *name = path_name(foreign->items[i]);
		size_t size = recorded_name_size(foreign->items[i]);

		for (size_t n = 0; size > 0 && n < coming->count; n++) {
			if (recorded_name_size(coming->items[n]) != size ||
			    strncasecmp(path_name(coming->items[n]), name, size) != 0)
				continue;
			if (argv->count == 0)
				STRINGS_ADD(arena, argv, runtime->executable, "-I", "-m", "pip",
				            "uninstall", "--yes", "--");
			strings_add(arena, argv, arena_copy(arena, name, size));
		}
	}
}

const struct language python_language = {
	.name = "python",
	.aliases = {"py", "python3"},
	.extensions = {"py"},
	.image = "ghcr.io/vndee/sandbox-python-311-bullseye",
	.plots = true,
	.starts_warm = true,
	.as_text = python_source_as_text,
	.program = program,
	.install = install,
	.make_way = make_way,
};
