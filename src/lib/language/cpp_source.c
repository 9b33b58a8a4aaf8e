/* Reading the includes at the top of a C++ source, and finding its static arrays. */
#include "lib/language/cpp_source.h"

#include "lib/language/definition.h"

#include <string.h>

enum {
	MAX_HEADERS = 128
};

/* Any other header might define a macro that changes a standard one. */
static bool is_standard(const char *name)
{
	static const char *const dotted[] = {
		"assert.h", "bits/stdc++.h", "ctype.h",  "float.h", "limits.h",
		"math.h",   "stddef.h",      "stdint.h", "stdio.h", "stdlib.h",
		"string.h", "time.h",        NULL,
	};

	return words_have(dotted, name) || !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")];
}

/* A backslash, which can be written "??/", joins its line to the next. That can move the end. */
static bool joins_lines(const char *at, const char *end)
{
	for (; at < end; at++)
		if ((*at == '\\' && strchr("\r\n", at[1 + strspn(at + 1, " \t\f\v")])) ||
		    (at[0] == '?' && at[1] == '?' && at[2] == '/'))
			return true;
	return false;
}

static const char *skip_space_and_comments(const char *at)
{
	for (const char *end;; at = end) {
		at += strspn(at, " \t\r\n");
		if (strncmp(at, "//", 2) == 0)
			end = at + strcspn(at, "\r\n");
		else if (strncmp(at, "/*", 2) == 0 && (end = strstr(at + 2, "*/")))
			end += 2;
		else
			return at;
		if (joins_lines(at, end))
			return at;
	}
}

static bool take(const char **at, const char *word)
{
	if (strncmp(*at, word, strlen(word)) != 0)
		return false;
	*at += strlen(word);
	*at += strspn(*at, " \t");
	return true;
}

struct strings cpp_source_first_headers(struct arena *arena, struct bytes source)
{
	const char *at = arena_copy(arena, source.data, source.size);
	struct strings names = {0};

	if (!arena->failed)
		at += byte_order_mark_size(source);
	while (names.count < MAX_HEADERS) {
		at = skip_space_and_comments(at);
		if (!take(&at, "#") || !take(&at, "include") || *at++ != '<')
			break;
		const char *name = arena_copy(arena, at, strcspn(at, ">\r\n"));
		at += strlen(name);
		if (!is_standard(name) || *at++ != '>')
			break;
		strings_add(arena, &names, name);
		/* The compiler drops whatever else is on that line, even another include. */
		at += strspn(at, " \t");
		if (!strchr("\r\n", *at) && strncmp(at, "//", 2) != 0)
			break;
	}
	return names;
}

/* To its closing quote. One that has none on its line, as in 1'000, is no literal. */
static const char *skip_literal(const char *start)
{
	for (const char *at = start + 1; *at && *at != '\n'; at += *at == '\\' && at[1] ? 2 : 1)
		if (*at == *start)
			return at;
	return start;
}

static bool begins_array(const char *at)
{
	return *at == '[' || take(&at, "array<") || take(&at, "bitset<");
}

/* A brace after a parenthesis begins a function's body. A class's members count as outside. */
bool cpp_source_has_static_array(struct arena *arena, struct bytes source)
{
	const char *at = arena_copy(arena, source.data, source.size);
	size_t depth = 0; /* of parentheses and bodies */
	bool is_static = false;

	for (char last = 0; *(at = skip_space_and_comments(at)); last = *at++) {
		if (*at == '"' || *at == '\'')
			at = skip_literal(at);
		else if (*at == '(' || (*at == '{' && (depth > 0 || last == ')')))
			depth++;
		else if ((*at == ')' || *at == '}') && depth > 0)
			depth--;
		else if ((depth == 0 || is_static) && begins_array(at))
			return true;
		is_static = strncmp(at, "static ", 7) == 0 || (is_static && !strchr(";{", *at));
	}
	return false;
}
