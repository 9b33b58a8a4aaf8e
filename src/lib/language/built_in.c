/* The built-in languages that are data, in the form that a user's definition is read into. */
#include "lib/language/language.h"

#include "lib/language/python_source.h"
#include "lib/language/syntax.h"

#include <string.h>

/* To Bash a carriage return is part of a word. It is meant as one unless every line ends in it. */
static int bash_program(struct program *out, const struct submission *submission, sbx_error *err)
{
	struct submission plain = *submission;
	struct bytes source = submission->source;
	char *text = arena_alloc(submission->arena, source.size + 1);
	size_t size = 0;

	for (size_t i = 0; text && i < source.size; i++) {
		if (source.data[i] == '\n' && (i == 0 || source.data[i - 1] != '\r'))
			return definition_program(out, submission, err);
		size -= source.data[i] == '\n';
		text[size++] = source.data[i];
	}
	plain.source = (struct bytes){text, size};
	return definition_program(out, &plain, err);
}

const struct language bash_language = {
	.name = "bash",
	.aliases = {"sh", "shell"},
	.extensions = {"sh", "bash"},
	.image = "docker.io/library/debian:bookworm-slim",
	.program = bash_program,
	.definition.extension = "sh",
	.definition.needs = "the package bash",
	.definition.run = WORDS("bash", "{source}"),
};

/* No "--": gem hands what follows it to the builds of extensions. */
static const char install_gems[] = "GEM_HOME=$0/gems exec gem install --no-document "
				   "--no-user-install --conservative \"$@\"";

/* Ruby takes options from a "#!" line before it loads any library. */
static int ruby_program(struct program *out, const struct submission *submission, sbx_error *err)
{
	struct bytes source = syntax_without_bom(submission->source);

	out->run.warm &= source.size < 2 || memcmp(source.data, "#!", 2) != 0;
	return definition_program(out, submission, err);
}

const struct language ruby_language = {
	.name = "ruby",
	.aliases = {"rb"},
	.extensions = {"rb"},
	.image = "ghcr.io/vndee/sandbox-ruby-302-bullseye",
	.starts_warm = true,
	.program = ruby_program,
	.definition.extension = "rb",
	.definition.base = "ruby",
	.definition.run = WORDS("{runtime}", "{source}"),
	.definition.install = WORDS("/bin/sh", "-c", install_gems, "{packages}"),
};

const struct language rust_language = {
	.name = "rust",
	.aliases = {"rs"},
	.extensions = {"rs"},
	.image = "docker.io/library/rust:1-slim-bookworm",
	.compiled = true,
	.program = definition_program,
	.definition.extension = "rs",
	.definition.base = "rust",
	.definition.compile =
		WORDS("{runtime}", "--crate-name=main", "{flags}", "-o", "{program}", "{source}"),
	.definition.flags = WORDS("--edition=2021", "-O", "-Cdebug-assertions=on"),
	.definition.run = WORDS("{program}"),
};

/* Only a module can have a top-level await or import.meta. Only a script has require.main. */
static const char compile_typescript[] =
	"build() { esbuild \"$@\" --bundle --packages=external --platform=node --target=node18"
	" --define:__dirname=process.env.LLM_SANDBOX_WORKSPACE --outfile=\"$0/sandbox-main.js\"; "
	"}\n"
	"ln -s \"$PWD/node_modules\" \"$0\"; echo {} > \"$0/package.json\"\n"
	"build \"$1\" --format=cjs --log-override:empty-import-meta=error 2> /dev/null && exit\n"
	"echo '{\"type\": \"module\"}' > \"$0/package.json\"\n"
	"build \"$1\" --format=esm --log-level=error";

const struct language typescript_language = {
	.name = "typescript",
	.aliases = {"ts"},
	.extensions = {"ts"},
	.program = definition_program,
	.definition.extension = "ts",
	.definition.base = "javascript",
	.definition.needs = "esbuild (Debian: esbuild)",
	.definition.programs = WORDS("esbuild"),
	.definition.env = WORDS("LLM_SANDBOX_WORKSPACE", "{workspace}"),
	.definition.compile = WORDS("/bin/sh", "-c", compile_typescript, "{build}", "{source}"),
	.definition.run = WORDS("{runtime}", "{build}/sandbox-main.js"),
};

/* Without its opening tag, PHP would print a program and succeed. */
static int php_program(struct program *out, const struct submission *submission, sbx_error *err)
{
	static const char tag[] = "<?php ";
	struct bytes source = syntax_without_bom(submission->source);
	char *text = arena_alloc(submission->arena, sizeof(tag) + source.size);
	struct submission tagged = *submission;

	if (!text || submission_has(submission, "<?php") || submission_has(submission, "<?PHP") ||
	    submission_has(submission, "<?=") ||
	    (source.size >= 2 && memcmp(source.data, "<?", 2) == 0))
		return definition_program(out, submission, err);
	memcpy(text, tag, sizeof(tag));
	memcpy(text + strlen(tag), source.data, source.size);
	tagged.source = (struct bytes){text, strlen(tag) + source.size};
	return definition_program(out, &tagged, err);
}

/* The host's php.ini may hold passwords, and stays out. It would have loaded these. */
static const char load_php_extensions[] =
	"<?php array_map(function ($name) {\n"
	"  if (!extension_loaded($name) && is_file(PHP_EXTENSION_DIR . \"/$name.so\")) "
	"@dl($name);\n"
	"}, ['bcmath', 'calendar', 'ctype', 'gmp', 'iconv', 'mbstring', 'posix', 'readline',"
	" 'tokenizer']);\n";

const struct language php_language = {
	.name = "php",
	.extensions = {"php"},
	.image = "docker.io/library/php:8-cli",
	.program = php_program,
	.definition.extension = "php",
	.definition.needs = "PHP (Debian: php-cli)",
	.definition.files = WORDS("start.php", load_php_extensions),
	.definition.run = WORDS("php", "-dauto_prepend_file={files}/start.php", "-dmemory_limit=-1",
                                "-ddisplay_errors=stderr", "-dlog_errors=0", "-dzend.assertions=1",
                                "-f", "{source}", "--"),
};

const struct language lua_language = {
	.name = "lua",
	.extensions = {"lua"},
	.program = definition_program,
	.definition.extension = "lua",
	.definition.needs = "Lua (Debian: lua5.4)",
	.definition.run = WORDS("lua", "{source}"),
};

const struct language perl_language = {
	.name = "perl",
	.aliases = {"pl"},
	.extensions = {"pl"},
	.image = "docker.io/library/perl:5-slim",
	.program = definition_program,
	.definition.extension = "pl",
	.definition.needs = "Perl (Debian: perl)",
	.definition.run = WORDS("perl", "-I.", "{source}"),
};

const struct language pytest_language = {
	.name = "pytest",
	.image = "ghcr.io/vndee/sandbox-python-311-bullseye",
	.as_text = python_source_as_text,
	.program = definition_program,
	.definition.extension = "py",
	.definition.base = "python",
	.definition.needs = "the Python package pytest",
	.definition.check = WORDS("{runtime}", "-c",
                                  "import sys; del sys.path[0]; import importlib.util as u; "
                                  "sys.exit(not u.find_spec('pytest'))"),
	.definition.run = WORDS("{runtime}", "-m", "pytest", "-p", "no:cacheprovider", "{source}"),
};

/* With no argument, this only finds what it needs. */
static const char start_jest[] =
	"const [source, ...options] = process.argv.slice(2);\n"
	"const jest = require.resolve('jest');\n"
	"const preset = require.resolve('@babel/preset-typescript');\n"
	"const beside = (path, name) => require.resolve(name, { paths: [path] });\n"
	"const babel = [beside(jest, 'babel-jest'), { presets: [preset],\n"
	"  plugins: [beside(preset, '@babel/plugin-transform-modules-commonjs')] }];\n"
	"const config = { rootDir: process.cwd(), watchman: false,\n"
	"  testRegex: ['/sandbox-main[^/]*$', '[.](test|spec)[.][jt]s$'],\n"
	"  transform: { '[.][jt]s$': babel } };\n"
	"if (source) require(jest).run(['-i', '--config', JSON.stringify(config), ...options]);\n";

const struct language jest_language = {
	.name = "jest",
	.image = "ghcr.io/vndee/sandbox-node-22-bullseye",
	.program = definition_program,
	.definition.extension = "ts",
	.definition.base = "javascript",
	.definition.needs = "the npm packages jest@29 and @babel/preset-typescript@7",
	.definition.files = WORDS("start.cjs", start_jest),
	.definition.check = WORDS("{runtime}", "{files}/start.cjs"),
	.definition.run = WORDS("{runtime}", "{files}/start.cjs", "{source}"),
};
