/*
 * The user's cache of what compilers can do ahead of any program. Many processes share it:
 *
 *   ready/NAME/   an entry. It comes and goes whole, by rename(). Sandboxes see ready/, read-only
 *   asked/NAME    a maker was started for that entry at this time
 *   work/         where the one maker that has locked the cache works
 *
 * A *recipe* is the command that makes an entry: /bin/sh, -c, a script, the compiler's path, and
 * more arguments. The script fills the directory "made". In "made/read" it lists the files and
 * directories that the entry depends on beside the compiler, one to a line.
 *
 * Nothing here can fail: without the cache, compilers only take longer.
 */
#pragma once

#include "base/arena.h"

#include <stdint.h>

#define CACHE_MAKER_PROGRAM "llm-sandbox-precompiler"
#define CACHE_READ_NAME "read"

enum {
	CACHE_PAUSE_SECONDS = 600, /* between two makings of one entry */
	RECIPE_COMPILER = 3,       /* its place among the words */
};

struct cache {
	const char *path, *ready; /* NULL if there is no cache that only the user can write */
	uint64_t inode;           /* of `ready` */
};

/* Whether one who can write to this directory could change the cache. */
bool cache_overlaps(const char *directory);
/* Makes it if it is missing. */
struct cache cache_open(struct arena *arena);
/* What this recipe makes with today's compiler. NULL if the cache was deleted since it was opened.
 */
const char *cache_name(const struct cache *cache, struct arena *arena,
                       const struct strings *recipe);
/* Whether the entry is there, and all that it read is as it was. That counts as a use. */
bool cache_has(const struct cache *cache, const char *name);
/* True for one caller in each pause, who is then to start a maker. */
bool cache_ask(const struct cache *cache, const char *name);
