/* Rewriting the names of options as flags. Quoted names and parts of paths are the user's own. */
#include "cli/spelling.h"

#include "base/buffer.h"
#include "cli/flags.h"

#include <string.h>

static bool spells(const char *word, size_t size, const char *flag)
{
	for (size_t i = 0; i < size; i++)
		if (flag[i] != (word[i] == '_' ? '-' : word[i]))
			return false;
	return !flag[size];
}

static const char *flag_of(const char *word, size_t size)
{
	static const char *const of_run[] = {"timeout", "compile-timeout"};

	for (const struct flag_group *group = sandbox_flags; group->title; group++)
		for (const struct flag *flag = group->flags; flag->name; flag++)
			if (spells(word, size, flag->name))
				return flag->name;
	for (size_t i = 0; i < ARRAY_SIZE(of_run); i++)
		if (spells(word, size, of_run[i]))
			return of_run[i];
	return NULL;
}

/* A name without an underscore, such as "image", is mostly an ordinary word. */
static bool names_an_option(const char *word, size_t size)
{
	const char *rest = word + size;

	if (memchr(word, '_', size))
		return strchr(" ,;:\n", *rest) || strcmp(rest, ".") == 0;
	return strncmp(rest, " raises ", strlen(" raises ")) == 0;
}

/* Returns how much of the word it has rewritten. */
static size_t add_flag(struct buffer *out, const char *word)
{
	size_t size = strspn(word, "abcdefghijklmnopqrstuvwxyz_");
	const char *flag = flag_of(word, size);
	const char *value = strncmp(word + size, "=\"", 2) == 0 ? word + size + 2 : NULL;
	const char *end = value ? strchr(value, '"') : NULL;

	if (flag && end) {
		buffer_printf(out, "--%s %.*s", flag, (int)(end - value), value);
		return (size_t)(end + 1 - word);
	}
	if (!flag || !names_an_option(word, size))
		return 0;
	buffer_printf(out, "--%s", flag);
	return size;
}

const char *spelled_with_flags(struct arena *arena, const char *text)
{
	AUTO_BUFFER out = {0};

	if (!text)
		return NULL;
	for (const char *at = text; *at;) {
		at += add_flag(&out, at);
		size_t size = strcspn(at, " ");

		size += at[size] == ' ';
		buffer_add(&out, at, size);
		at += size;
	}
	return out.failed ? text : arena_text(arena, buffer_text(&out));
}
