/* C and C++, with GCC or Clang. */
#include "lib/language/language.h"

#include <string.h>

/* Whether an include names anything but a header on the system's search path. */
static bool includes_own_files(struct bytes source)
{
	const char *end = source.data + source.size;

	for (const char *at = source.data; (at = memchr(at, '#', (size_t)(end - at)));) {
		for (at++; at < end && (*at == ' ' || *at == '\t');)
			at++;
		if (end - at < 7 || memcmp(at, "include", 7) != 0)
			continue;
		for (at += 7; at < end && (*at == ' ' || *at == '\t');)
			at++;
		if (end - at < 2 || at[0] != '<' || at[1] == '/' || at[1] == '.')
			return true;
	}
	return false;
}

/* Whether the flags or the environment can lead the compiler to files that change. */
static bool searches_own_files(const sbx_config *config, const struct strings *flags)
{
	static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
	                                        "LIBRARY_PATH", NULL};

	for (size_t i = 0; i < flags->count; i++) {
		const char *flag = flags->items[i];

		if (flag[0] != '-' || strchr("IiLBT-", flag[1]) || strpbrk(flag, ",/"))
			return true;
	}
	for (const char *const *name = variables; *name; name++)
		if (strings_get(&config->env, *name) || strings_get(&config->env_vars, *name))
			return true;
	return false;
}

static int program(struct program *out, const struct submission *submission, sbx_error *err)
{
	const sbx_config *config = submission->config;
	const struct strings *flags = submission->compile_flags;
	bool is_cpp = submission->language == &cpp_language;
	struct arena *arena = submission->arena;
	struct command *compile = &out->compile;
	const char *binary = arena_printf(arena, "%s/main", submission->build_dir);

	(void)err;
	compile->source = submission->source;
	compile->source_path = arena_printf(arena, "%s.%s", binary, is_cpp ? "cpp" : "c");
	STRINGS_ADD(arena, &compile->argv, submission->runtime->executable, "-iquote", ".", "-o",
	            binary, compile->source_path);
	/* After the source, where libraries must come. */
	if (submission->has_compile_flags)
		for (size_t i = 0; i < flags->count; i++)
			strings_add(arena, &compile->argv, flags->items[i]);
	else
		STRINGS_ADD(arena, &compile->argv, "-O2", is_cpp ? "-std=c++17" : NULL);
	STRINGS_ADD(arena, &compile->argv, "-pthread", "-lm");
	if (config->conventions == CONVENTIONS_SANDBOXFUSION &&
	    submission_has(submission, "openssl/"))
		STRINGS_ADD(arena, &compile->argv, "-lssl", "-lcrypto", "-Xlinker",
		            arena_printf(arena, "-L%s", submission->runtime->guest_dir));
	strings_add(arena, &out->run.argv, binary);
	if (includes_own_files(submission->source) || searches_own_files(config, flags) ||
	    submission_has(submission, "__has_include") || submission_has(submission, "#embed") ||
	    submission_has(submission, ".incbin"))
		out->inputs = submission_any_file;
	return 0;
}

const struct language cpp_language = {
	.name = "cpp",
	.compiled = true,
	.aliases = {"c++"},
	.extensions = {"cpp", "cc", "cxx"},
	.image = "ghcr.io/vndee/sandbox-cpp-11-bullseye",
	.shortcut = &cpp_shortcut,
	.program = program,
};

const struct language c_language = {
	.name = "c",
	.compiled = true,
	.extensions = {"c"},
	.image = "ghcr.io/vndee/sandbox-cpp-11-bullseye",
	.program = program,
};
