/* A language is one row: the commands that build, run and install. src/agent/host finds its
 * runtime. */
#pragma once

#include "lib/config/config.h"
#include "lib/language/definition.h"
#include "lib/language/shortcut.h"

/* In a pool's shared_env: a copy of what compiling the language's primer left in VOLUME_BUILD. */
#define PRIMED_DIR_NAME "primed"

/* One source to run. */
struct submission {
	struct arena *arena; /* the call's */
	const sbx_config *config;
	const struct plan *plan;
	const struct language *language;
	const struct runtime *runtime;
	const struct strings *compile_flags; /* empty unless has_compile_flags */
	bool has_compile_flags;              /* in place of the usual ones */
	const struct strings *env;           /* the call's own, which only the program gets */
	struct bytes source;
	const char *extension; /* of the file that it came from, as the user wrote it; or NULL */
	const char *build_dir; /* its own, in VOLUME_BUILD; made when a source is staged in it */
	const char *plot_dir;  /* where captured figures go, or NULL when they are not wanted */
	bool is_case;
};

/*
 * A row fills in argv, cwd and the source fields, and adds to env; deadlines, caps and writable
 * volumes come from the session. The program's own arguments will follow run.argv. There is no
 * compile step if its argv stays empty; a row may give it a longer default deadline.
 */
struct program {
	struct command compile;
	struct command run;
	/* Suffixes of the user's files that the compiler may read, NULL-terminated; or NULL. */
	const char *const *inputs;
};

struct language {
	const char *name;
	const char *aliases[4];
	const char *extensions[4]; /* without the dot, in lower case */
	const char *image;         /* for container backends */
	bool plots, compiled;
	bool starts_warm; /* its finder knows how to start the runtime ahead of a call */
	/* Makes a source that is UTF-8 say nothing else of itself. May be NULL. */
	struct bytes (*as_text)(struct arena *arena, struct bytes source);
	/* A source that a local pool runs once, to fill the compiler's cache; or NULL. */
	const char *primer;
	const struct shortcut *shortcut; /* or NULL */
	int (*program)(struct program *out, const struct submission *submission, sbx_error *err);
	/* One command that installs them all, each name as one argument. NULL if there is none. */
	void (*install)(struct command *out, const struct plan *plan, const struct runtime *runtime,
	                struct arena *arena, const struct strings *libraries);
	struct definition definition; /* all or part of it may be data */
	size_t number;                /* among those that were defined; 0 if it is built in */
	/*
	 * For packages that were installed in another sandbox. Either may be NULL. The first may
	 * give a command that removes other versions; it gets the paths in the environment that are
	 * to come, and the directories that are there from elsewhere. The second is a script to run
	 * afterwards in the environment, with the runtime as $0 and the workspace as $1.
	 */
	void (*make_way)(struct strings *argv, const struct runtime *runtime, struct arena *arena,
	                 const struct strings *coming, const struct strings *foreign);
	const char *adopt;
};

/* By name or alias, in any letter case; NULL if there is none. */
const struct language *language_find(const char *name);
/* The same, or SBX_ELANGUAGE. It also takes a definition in JSON. */
int language_choose(const struct language **out, const char *name, sbx_error *err);

extern const struct language python_language, javascript_language, java_language, cpp_language,
	c_language, go_language, ruby_language, r_language, bash_language, rust_language,
	typescript_language, php_language, lua_language, perl_language, pytest_language,
	junit_language, go_test_language, jest_language;

/* commands.c: for rows that are data. */

/* The name of the agent's finder for a language, or "" if it needs none. */
const char *language_base(const struct language *language);
/* Adds the words, with their placeholders filled in, and the definition's variables. */
void definition_command(struct command *out, const struct submission *submission,
                        const char *const *words);
int definition_program(struct program *out, const struct submission *submission, sbx_error *err);

/* submission.c: what the rows share. */

/* Stages the source in the workspace, and adds its path to the arguments. */
void submission_stage(struct command *command, const struct submission *submission,
                      const char *extension);
/* Makes `command` the runtime, with its arguments, running the staged source. */
void submission_interpret(struct command *command, const struct submission *submission,
                          const char *extension);
/* A variable as the program will have it from the call, the user or the placement; or NULL. */
const char *submission_variable(const struct submission *submission, const char *name);
bool submission_has(const struct submission *submission, const char *text);
/* Whether the session has a "KEY=value" that begins with any of these. */
bool submission_sets_any(const struct submission *submission, const char *const *starts);
/* The inputs of a program that may be built from any file. */
extern const char *const submission_any_file[];
