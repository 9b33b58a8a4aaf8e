/*
 * Precompiled headers for GCC, and a faster linker. A source gets only headers that it begins by
 * including, so one that forgets an include still fails. The standard lets them come in any order.
 */
#include "lib/language/language.h"

#include "lib/language/cpp_source.h"
#include "os/files.h"

#include <string.h>

enum {
	MAX_SCANNED_BYTES = 16 << 10 /* comments that never end take its square */
};

/* The costly headers that short programs begin with. The first set that fits is taken. */
static const char *const header_sets[][4] = {
	{"bits/stdc++.h"},
	{"iostream", "vector", "algorithm"},
	{"iostream", "vector"},
	{"iostream"},
	{"string", "vector", "algorithm"},
	{"string", "algorithm"},
	{"string", "vector"},
	{"cmath", "vector"},
	{"string"},
	{"vector", "algorithm"},
	{"cmath"},
	{"vector"},
};

/*
 * $1 has the flags, and each later argument is a set. A directory is listed as read because a new
 * header in it can hide another. Clang would not notice a macro that changes a header.
 */
static const char script[] =
	"set -e; mkdir made; cd made; flags=$1; shift; : > read\n"
	"real=$(\"$0\" -print-prog-name=cc1plus); [ -f \"$real\" ] || exit 0\n"
	"for set do name=$(echo \"$set\" | tr ' /' --).h\n"
	"  printf '#include <%s>\\n' $set > \"$name\"\n"
	"  \"$0\" $flags -x c++-header \"$name\" -o \"$name.gch\" -MD -MF - >> ../used\n"
	"done\n"
	"\"$0\" -E -v -x c++ /dev/null 2>&1 | grep '^ /[^ ]*$' >> ../used\n"
	"echo \"$real\" | cat - ../used | tr ' ' '\\n' | grep '^/'"
	" | sort -u > read\n"
	"echo '#include <iostream>\nint main() { try { throw 0; } catch (int e) { return e; } }'"
	" > ../try.cpp\n"
	"if \"$0\" $flags -fuse-ld=gold -o ../try ../try.cpp 2> ../said && ../try &&"
	" [ ! -s ../said ]; then : > gold; fi";

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* GCC takes a precompiled header only if it was made with the same of these. */
static bool shapes_headers(const char *flag)
{
	return (starts_with(flag, "-O") || starts_with(flag, "-std=")) &&
	       !flag[strspn(flag, "-=+0123456789abcdefghijklmnopqrstuvwxyzO")];
}

/* GCC itself passes over a precompiled header that a macro would have changed. */
static bool is_harmless(const char *flag)
{
	if (strstr(flag, "system-headers"))
		return false;
	return (starts_with(flag, "-W") && !strchr(flag, ',')) || strcmp(flag, "-w") == 0 ||
	       (starts_with(flag, "-D") && flag[2]) || strcmp(flag, "-lm") == 0 ||
	       strcmp(flag, "-pipe") == 0;
}

/* The sandbox that makes the entry has none of the session's variables and mounts. */
static bool has_own_toolchain(const struct submission *submission)
{
	static const char *const variables[] = {"CPATH",         "CPLUS_", "LIBRARY_PATH", "GCC_",
	                                        "COMPILER_PATH", "LD_",    "PATH=",        NULL};
	const sbx_config *config = submission->config;
	struct arena *arena = submission->arena;
	const char *prefix =
		path_parent(arena, path_parent(arena, submission->runtime->executable));

	for (size_t i = 0; i < config->read_only_mounts.count; i += 2) {
		const char *inside = path_normalize(arena, "/", config->read_only_mounts.items[i]);

		if (path_overlaps("/usr", inside) || path_overlaps(prefix, inside))
			return true;
	}
	return submission_sets_any(submission, variables);
}

static const char *joined(struct arena *arena, const char *const *set, const char *between)
{
	const char *text = *set;

	while (*++set)
		text = arena_printf(arena, "%s%s%s", text, between, *set);
	return text;
}

static void recipe(struct strings *out, const struct submission *submission)
{
	const struct strings *flags = submission->compile_flags;
	struct arena *arena = submission->arena;
	const char *shaping =
		submission->has_compile_flags ? "-pthread" : "-pthread -O2 -std=c++17";

	if (has_own_toolchain(submission))
		return;
	for (size_t i = 0; i < flags->count; i++) {
		if (shapes_headers(flags->items[i]))
			shaping = arena_printf(arena, "%s %s", shaping, flags->items[i]);
		else if (!is_harmless(flags->items[i]))
			return;
	}
	STRINGS_ADD(arena, out, "/bin/sh", "-c", script, submission->runtime->executable, shaping);
	for (size_t i = 0; i < ARRAY_SIZE(header_sets); i++)
		strings_add(arena, out, joined(arena, header_sets[i], " "));
}

/* The file of the best set for a source, or NULL. */
static const char *choose_header(struct arena *arena, struct bytes source)
{
	struct strings included = cpp_source_first_headers(arena, source);

	if (strings_has(&included, "math.h"))
		strings_add(arena, &included, "cmath");
	for (size_t i = 0; i < ARRAY_SIZE(header_sets); i++) {
		const char *const *header = header_sets[i];

		while (*header && strings_has(&included, *header))
			header++;
		if (*header)
			continue;
		char *name =
			(char *)arena_printf(arena, "%s.h", joined(arena, header_sets[i], "-"));
		for (char *slash; (slash = strchr(name, '/'));)
			*slash = '-';
		return name;
	}
	return NULL;
}

/* gold puts std::cin and std::cout behind the program's variables, where an overrun hits them. */
static bool can_tell_linkers_apart(const struct submission *submission)
{
	return submission_has(submission, "asm") || submission_has(submission, "__attribute") ||
	       submission_has(submission, "gnu::") || submission->source.size > MAX_SCANNED_BYTES ||
	       cpp_source_has_static_array(submission->arena, submission->source);
}

static void plan(struct quick_way *way, const struct strings *plain_argv,
                 const struct submission *submission, struct cache_entry entry)
{
	struct arena *arena = submission->arena;
	const char *header = choose_header(arena, submission->source);
	struct strings added = {0};

	if (header && path_exists(arena_printf(arena, "%s/%s", entry.on_host, header)))
		STRINGS_ADD(arena, &added, "-include",
		            arena_printf(arena, "%s/%s", entry.inside, header));
	if (!can_tell_linkers_apart(submission) &&
	    path_exists(arena_printf(arena, "%s/gold", entry.on_host)))
		strings_add(arena, &added, "-fuse-ld=gold");
	if (added.count == 0)
		return;
	strings_add_all(arena, &way->compile.argv, plain_argv->items);
	strings_add_all(arena, &way->compile.argv, added.items);
}

const struct shortcut cpp_shortcut = {recipe, plan};
