/* JavaScript on Node.js, as a CommonJS script or as a module. */
#include "lib/language/language.h"

#include "lib/language/regex.h"
#include "lib/language/syntax.h"

#include <strings.h>

/* With no-break spaces, which code that was pasted from a web page has. */
#define GAP "[\\s\\xc2\\xa0]*+"
#define WORD(choices) "(?:" choices ")(?![\\w$\\xc3-\\xff])"

/* The dot of "1." starts no property. */
#define SKIP_NUMBER "(?<![\\w$.\\x80-\\xff])\\d[\\d_]*+\\.(*SKIP)(*FAIL)"
/* The two keywords can also name a property or a field. Strings are gone from what is searched. */
#define SKIP_PROPERTY SKIP_NUMBER "|(?<!\\.)\\.\\s*+(?:import|export)(*SKIP)(*FAIL)"
#define IMPORT_META "(?<![\\w$])import\\s*+\\.\\s*+meta\\b"
#define STATEMENT(form) "(?:(?m:^)|[;}])[\\h\\xc2]*+" form
#define IMPORT WORD("import") "(?!;|" GAP "[(:=,}])"
#define DECLARATION WORD("default|const|let|var|class|(?:async" GAP ")?function")
#define EXPORT WORD("export") GAP "(?:[*{]|" DECLARATION ")"

/* The extension tells every version of Node what the source is, whatever a package.json says. */
static int choose_extension(const char **out, const struct submission *submission, sbx_error *err)
{
	static const struct {
		const char *pattern, *extension;
	} signs[] = {
		{SKIP_PROPERTY "|" IMPORT_META "|" STATEMENT(IMPORT) "|" STATEMENT(EXPORT), "mjs"},
		/* Only a parser can tell whether it is outside every function, so Node decides. */
		{"\\bawait\\b", "js"},
		{"", "cjs"},
	};
	const struct syntax *syntax = NULL;
	AUTO_BUFFER code = {0};

	TRY(syntax_find(&syntax, "javascript", err));
	TRY(syntax_strip(&code, syntax, STRIP_COMMENTS_AND_LITERALS, submission->source, err));
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		AUTO_REGEX sign = NULL;
		AUTO_SEARCH search = {0};

		TRY(regex_compile_bytes(&sign, signs[i].pattern, err));
		TRY(search_begin(&search, (struct bytes){buffer_text(&code), code.size}, err));
		*out = signs[i].extension;
		if (search_next(&search, sign) == SEARCH_FOUND)
			break;
	}
	return 0;
}

static int program(struct program *out, const struct submission *submission, sbx_error *err)
{
	const char *extension = NULL;

	if (submission->extension && strcasecmp(submission->extension, "mjs") == 0)
		extension = "mjs";
	else if (submission->extension && strcasecmp(submission->extension, "cjs") == 0)
		extension = "cjs";
	else
		TRY(choose_extension(&extension, submission, err));
	submission_interpret(&out->run, submission, extension);
	return 0;
}

static void install(struct command *out, const struct plan *plan, const struct runtime *runtime,
                    struct arena *arena, const struct strings *libraries)
{
	(void)runtime;
	STRINGS_ADD(arena, &out->argv, "npm", "install", "--prefix", plan->volumes[VOLUME_ENV],
	            "--no-audit", "--no-fund", "--install-links", "--");
	strings_add_all(arena, &out->argv, libraries->items);
}

const struct language javascript_language = {
	.name = "javascript",
	.aliases = {"js", "node"},
	.extensions = {"js", "mjs", "cjs"},
	.image = "ghcr.io/vndee/sandbox-node-22-bullseye",
	.starts_warm = true,
	.program = program,
	.install = install,
};
