/* Java. Sources, classes and jars at the top of the workspace are on the class path. */
#include "lib/language/language.h"

#include "base/path.h"
#include "lib/language/java_source.h"
#include "lib/language/syntax.h"

#include <inttypes.h>
#include <string.h>

/* Debian's JUnit 5. It comes last on the class path, after any that the user gave. */
#define JUNIT_CONSOLE "/usr/share/java/junit-platform-console.jar"
static const char *const junit_jars[] = {
	"junit-platform-console",
	"junit-platform-commons",
	"junit-platform-engine",
	"junit-platform-launcher",
	"junit-platform-reporting",
	"junit-jupiter-api",
	"junit-jupiter-engine",
	"junit-jupiter-params",
	"opentest4j",
	"apiguardian-api",
	"picocli",
	"univocity-parsers",
};

static bool is_class_path_flag(const char *flag)
{
	return strcmp(flag, "-cp") == 0 || strcmp(flag, "-classpath") == 0 ||
	       strcmp(flag, "--class-path") == 0;
}

/* The workspace, then what compile_flags and CLASSPATH name: an option would hide the variable. */
static const char *class_path(const struct submission *submission, const char *variable)
{
	const struct strings *flags = submission->compile_flags;
	struct arena *arena = submission->arena;
	const char *path = ".:*";

	for (size_t i = 0; i < flags->count; i++) {
		if (is_class_path_flag(flags->items[i]) && i + 1 < flags->count)
			path = arena_printf(arena, "%s:%s", path, flags->items[++i]);
		else if (strncmp(flags->items[i], "--class-path=", strlen("--class-path=")) == 0)
			path = arena_printf(arena, "%s:%s", path, strchr(flags->items[i], '=') + 1);
	}
	if (variable)
		path = arena_printf(arena, "%s:%s", path, variable);
	for (size_t i = 0; submission->language == &junit_language && i < ARRAY_SIZE(junit_jars);
	     i++)
		path = arena_printf(arena, "%s:/usr/share/java/%s.jar", path, junit_jars[i]);
	return path;
}

/* What was compiled with one of these does not start without it. */
static void add_shared_flags(struct strings *argv, struct arena *arena, const struct strings *flags)
{
	static const char *const valued[] = {"--module-path", "-p", "--add-modules",
	                                     "--add-exports"};

	for (size_t i = 0; i < flags->count; i++) {
		const char *flag = flags->items[i];

		if (strcmp(flag, "--enable-preview") == 0)
			strings_add(arena, argv, flag);
		for (size_t v = 0; v < ARRAY_SIZE(valued); v++) {
			size_t size = strlen(valued[v]);

			if (strncmp(flag, valued[v], size) == 0 && flag[size] == '=')
				strings_add(arena, argv, flag);
			else if (strcmp(flag, valued[v]) == 0)
				STRINGS_ADD(arena, argv, flag, flags->items[i + 1]);
		}
	}
}

static void add_compiler(struct command *compile, const struct submission *submission,
                         const char *file)
{
	const struct strings *flags = submission->compile_flags;
	struct arena *arena = submission->arena;

	compile->source = syntax_without_bom(submission->source);
	compile->source_path = arena_printf(arena, "%s/%s.java", submission->build_dir, file);
	STRINGS_ADD(arena, &compile->argv, submission->runtime->executable, "-J-XX:+UseSerialGC",
	            "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-encoding", "UTF-8",
	            "-proc:none", "-d", submission->build_dir);
	for (size_t i = 0; i < flags->count; i++)
		strings_add(arena, &compile->argv, flags->items[i]);
	STRINGS_ADD(arena, &compile->argv, "-cp",
	            class_path(submission, plan_variable(submission->plan, "CLASSPATH")),
	            compile->source_path);
}

static int program(struct program *out, const struct submission *submission, sbx_error *err)
{
	/* The last is the file of META-INF that names plugins of the compiler. */
	static const char *const inputs[] = {".java", ".class", ".jar", ".JAR", ".Plugin", NULL};
	const struct runtime *runtime = submission->runtime;
	uint64_t stack_bytes = submission->plan->limits.stack_bytes;
	uint64_t memory_bytes = plan_memory_bytes(submission->plan);
	struct arena *arena = submission->arena;
	struct strings *argv = &out->run.argv;
	struct java_names names;

	TRY(java_source_names(&names, arena, submission->source, err));
	add_compiler(&out->compile, submission, names.file);
	/* An image has both programs on its PATH. */
	const char *java =
		plan_has_image(submission->plan)
			? "java"
			: arena_printf(arena, "%s/java", path_parent(arena, runtime->executable));
	STRINGS_ADD(arena, argv, java, "-XX:+UseSerialGC", "-XX:-UsePerfData");
	strings_add_all(arena, argv, runtime->arguments.items);
	if (submission->config->conventions == CONVENTIONS_SANDBOXFUSION)
		strings_add(arena, argv, "-enableassertions");
	/* main() has a thread of its own, whose size the JVM's half a dozen others get as well. */
	if (memory_bytes && stack_bytes > memory_bytes / 64)
		stack_bytes = memory_bytes / 64;
	if (stack_bytes >> 20)
		strings_add(arena, argv,
		            arena_printf(arena, "-Xss%" PRIu64 "m",
		                         stack_bytes >> 30 ? 1024 : stack_bytes >> 20));
	add_shared_flags(argv, arena, submission->compile_flags);
	STRINGS_ADD(
		arena, argv, "-cp",
		arena_printf(arena, "%s:%s", submission->build_dir,
	                     class_path(submission, submission_variable(submission, "CLASSPATH"))));
	if (submission->language == &junit_language)
		STRINGS_ADD(arena, argv, "-enableassertions",
		            "org.junit.platform.console.ConsoleLauncher", "--disable-banner",
		            "--disable-ansi-colors", "--fail-if-no-tests", "--include-classname=.*",
		            arena_printf(arena, "--scan-class-path=%s", submission->build_dir));
	else
		strings_add(arena, argv, names.main_class);
	out->inputs = inputs;
	return 0;
}

const struct language java_language = {
	.name = "java",
	.compiled = true,
	.extensions = {"java"},
	.image = "ghcr.io/vndee/sandbox-java-11-bullseye",
	.shortcut = &java_shortcut,
	.program = program,
};

static const char find_junit[] = "for jar in " JUNIT_CONSOLE " junit-platform-console*.jar;"
				 " do [ -e \"$jar\" ] && exit; done; [ -n \"$CLASSPATH\" ]";

const struct language junit_language = {
	.name = "junit",
	.compiled = true,
	.image = "ghcr.io/vndee/sandbox-java-11-bullseye",
	.shortcut = &java_shortcut,
	.program = program,
	.definition.base = "java",
	.definition.needs = "JUnit 5 (Debian: junit5), or put its console's jar in CLASSPATH",
	.definition.check = WORDS("/bin/sh", "-c", find_junit),
};
