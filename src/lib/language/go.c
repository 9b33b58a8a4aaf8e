/* Go. The workspace is a module, whose dependencies are kept in the session's environment. */
#include "lib/language/language.h"

#include "base/path.h"
#include "base/quantity.h"
#include "lib/language/syntax.h"

/* The first program also builds much of the standard library. */
#define COMPILE_TIMEOUT_NS (300 * NS_PER_SECOND)

/* The copies in the environment, $1, are what a pool hands on. */
static const char get[] = "env=$1; shift; \"$0\" get -- \"$@\" && cp go.[ms][ou][dm] \"$env\"";

/* Adds what those copies require to the workspace's module. */
static const char adopt[] =
	"env=$PWD; cd \"$1\" && touch go.sum && sort -u -o go.sum go.sum \"$env/go.sum\" &&"
	" \"$0\" mod edit -fmt $(sed -n 's/^[a-z]*[[:blank:]]\\([^ ]*\\) \\(v[^ "
	"]*\\).*/-require=\\1@\\2/p'"
	" \"$env/go.mod\")";

/* Only packages that every Go has: one that is missing would fail the whole build. */
static const char primer[] =
	"package main\n"
	"import (_ \"bufio\"; _ \"bytes\"; _ \"container/heap\"; _ \"container/list\")\n"
	"import (_ \"encoding/json\"; _ \"fmt\"; _ \"math/big\"; _ \"math/rand\"; _ \"os\")\n"
	"import (_ \"regexp\"; _ \"sort\"; _ \"strconv\"; _ \"strings\"; _ \"time\")\n"
	"func main() {}\n";

/*
 * A sandbox's cache starts as links into a read-only one, $0: its pool's or the user's. It has its
 * own trim.txt, which Go must be able to write, and whose date keeps Go from dropping old entries.
 */
static const char seed_cache[] =
	"if [ ! -d \"$GOCACHE\" ] && [ -d \"$0\" ]; then mkdir \"$GOCACHE\" &&"
	" cp -Rs \"$0\"/?? \"$GOCACHE\" && date +%s > \"$GOCACHE/trim.txt\"; fi; exec \"$@\"";

/* In the sandbox that fills a pool's cache: builds a library, if it is a package, and goes on. */
static const char build_library[] =
	"\"$0\" build -o /dev/null -- \"${1%@*}\" 2> /dev/null; shift; exec \"$@\"";

static const char test_primer[] = "package main\n"
				  "import (_ \"bufio\"; _ \"container/heap\"; _ \"encoding/json\"; "
				  "_ \"math/big\"; \"testing\")\n"
				  "func TestNothing(t *testing.T) {}\n";

static void use_pools_cache(struct command *compile, const struct submission *submission)
{
	const struct strings *libraries = &submission->config->libraries;
	const struct runtime *runtime = submission->runtime;
	struct arena *arena = submission->arena;

	for (size_t i = 0; submission->config->shares_env && i < libraries->count; i++)
		STRINGS_ADD(arena, &compile->argv, "/bin/sh", "-c", build_library,
		            runtime->executable, libraries->items[i]);
	if (*runtime->shared_env)
		STRINGS_ADD(arena, &compile->argv, "/bin/sh", "-c", seed_cache,
		            arena_printf(arena, "%s/" PRIMED_DIR_NAME "/go-cache",
		                         runtime->shared_env));
}

/* `go test` takes only files whose names end so. As it does, this ends a success with "ok". */
static void make_test(struct program *out, const struct submission *submission, const char *binary)
{
	struct arena *arena = submission->arena;

	out->compile.source = syntax_without_bom(submission->source);
	out->compile.source_path = arena_printf(arena, "%s_test.go", binary);
	STRINGS_ADD(arena, &out->compile.argv, "-c", "-vet=off", out->compile.source_path);
	STRINGS_ADD(arena, &out->run.argv, "/bin/sh", "-c",
	            "\"$0\" -test.paniconexit0 \"$@\" && echo ok", binary);
}

static int program(struct program *out, const struct submission *submission, sbx_error *err)
{
	static const char *const inputs[] = {".go", ".mod", ".sum", ".work",
	                                     ".s",  ".c",   ".h",   NULL};
	const struct strings *flags = submission->compile_flags;
	struct arena *arena = submission->arena;
	const char *binary = arena_printf(arena, "%s/main", submission->build_dir);
	bool is_test = submission->language == &go_test_language;

	(void)err;
	use_pools_cache(&out->compile, submission);
	STRINGS_ADD(arena, &out->compile.argv, submission->runtime->executable,
	            is_test ? "test" : "build", "-o", binary);
	/* As `go run` does: linking what only a debugger reads is much of a short build. */
	if (submission->config->warm && !submission->has_compile_flags &&
	    !plan_variable(submission->plan, "GOFLAGS"))
		strings_add(arena, &out->compile.argv, "-ldflags=-s -w");
	for (size_t i = 0; i < flags->count; i++)
		strings_add(arena, &out->compile.argv, flags->items[i]);
	if (is_test) {
		make_test(out, submission, binary);
	} else {
		submission_stage(&out->compile, submission, "go");
		strings_add(arena, &out->run.argv, binary);
	}
	/* A cache that no program can write, or one could change what the next is built from. */
	strings_add(arena, &out->compile.env,
	            arena_printf(arena, "GOCACHE=%s/go-cache",
	                         submission->plan->volumes[VOLUME_BUILD]));
	out->compile.timeout_ns = COMPILE_TIMEOUT_NS;
	bool reads_more =
		submission_has(submission, "//go:embed") || submission_has(submission, "\"C\"");
	out->inputs = reads_more ? submission_any_file : inputs;
	return 0;
}

/* Builds those of the usual packages that this Go has. Go itself tells whether they still fit. */
static const char build_packages[] =
	"set -e; mkdir made; : > made/read; export GOCACHE=$PWD/made/go-cache\n"
	"\"$0\" build $(\"$0\" list std | grep -xE 'bufio|bytes|cmp|container/.*|context|crypto/md5"
	"|crypto/sha256|encoding/(base64|csv|hex|json)|fmt|log|maps|math(/.*)?|os(/exec)?|regexp"
	"|slices|sort|strconv|strings|sync|testing(/internal/testdeps)?|time|unicode(/.*)?')";

/* A lease has its pool's cache, which began as a copy of this one. */
static void recipe(struct strings *out, const struct submission *submission)
{
	if (!*submission->runtime->shared_env)
		STRINGS_ADD(submission->arena, out, "/bin/sh", "-c", build_packages,
		            submission->runtime->executable);
}

/* The links get a directory of their own, so that the plain command never meets a broken one. */
static void use_entry(struct quick_way *way, const struct strings *plain_argv,
                      const struct submission *submission, struct cache_entry entry)
{
	struct arena *arena = submission->arena;

	STRINGS_ADD(arena, &way->compile.argv, "/bin/sh", "-c", seed_cache,
	            arena_printf(arena, "%s/go-cache", entry.inside));
	strings_add_all(arena, &way->compile.argv, plain_argv->items);
	if (!submission->config->shares_env)
		strings_put(arena, &way->compile.env,
		            arena_printf(arena, "GOCACHE=%s/go-cache-%s",
		                         submission->plan->volumes[VOLUME_BUILD],
		                         path_name(entry.inside)));
}

static const struct shortcut shortcut = {recipe, use_entry, .keeps_messages = true};

static void install(struct command *out, const struct plan *plan, const struct runtime *runtime,
                    struct arena *arena, const struct strings *libraries)
{
	STRINGS_ADD(arena, &out->argv, "/bin/sh", "-c", get, runtime->executable,
	            plan->volumes[VOLUME_ENV]);
	strings_add_all(arena, &out->argv, libraries->items);
}

const struct language go_language = {
	.name = "go",
	.compiled = true,
	.aliases = {"golang"},
	.extensions = {"go"},
	.image = "ghcr.io/vndee/sandbox-go-123-bullseye",
	.primer = primer,
	.shortcut = &shortcut,
	.program = program,
	.install = install,
	.adopt = adopt,
};

const struct language go_test_language = {
	.name = "go_test",
	.compiled = true,
	.image = "ghcr.io/vndee/sandbox-go-123-bullseye",
	.primer = test_primer,
	.shortcut = &shortcut,
	.program = program,
	.definition.base = "go",
};
