/*
 * Only a program that imports all of these before anything else cannot tell that they were there
 * already. With fewer, it would find a submodule that it forgot to import.
 */
#include "frontend/server/wrapper.h"

#include <stdio.h>
#include <string.h>

static const char *const modules[] = {
	"traceback", "string", "re",     "datetime",   "collections", "heapq",     "bisect",
	"copy",      "math",   "random", "statistics", "itertools",   "functools", "operator",
	"io",        "sys",    "json",   "builtins",   "typing",
};

/* Takes a whole line from the front of `rest`, if it reads so. */
static bool take_line(struct bytes *rest, const char *text)
{
	size_t size = strlen(text);

	if (rest->size <= size || memcmp(rest->data, text, size) != 0)
		return false;
	size += rest->data[size] == '\r';
	if (rest->size <= size || rest->data[size] != '\n')
		return false;
	*rest = (struct bytes){rest->data + size + 1, rest->size - size - 1};
	return true;
}

static bool take_import(struct bytes *rest, const char *module)
{
	char plain[32], starred[32];

	snprintf(plain, sizeof(plain), "import %s", module);
	snprintf(starred, sizeof(starred), "from %s import *", module);
	while (take_line(rest, ""))
		continue;
	return take_line(rest, starred) || take_line(rest, plain);
}

bool wrapper_begins(struct bytes source)
{
	size_t skip = byte_order_mark_size(source);
	struct bytes rest = {source.data + skip, source.size - skip};

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		if (!take_import(&rest, modules[i]))
			return false;
	return true;
}

int wrapper_preload(sbx_config *config, sbx_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		TRY(sbx_config_add(config, "preload", modules[i], err));
	return 0;
}
