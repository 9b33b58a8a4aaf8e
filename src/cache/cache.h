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
 * A failure is no error: without the cache, compilers only take longer.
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
/*
 * Before a payload can do so: deletes the cache, and leaves a file in the home directory, which no
 * sandbox can write. No cache is used while that is there. Only this can fail, with errno.
 */
int cache_give_up(void);
/* Makes it if it is missing. */
struct cache cache_open(struct arena *arena);
/* Whether it was opened, and has been deleted or given up since. */
bool cache_is_lost(const struct cache *cache);
/* What this recipe makes with today's compiler. NULL if the cache is lost. */
const char *cache_name(const struct cache *cache, struct arena *arena,
                       const struct strings *recipe);
/* Whether the entry is there, and all that it read is as it was. That counts as a use. */
bool cache_has(const struct cache *cache, const char *name);
/* True for one caller in each pause, who is then to start a maker. */
bool cache_ask(const struct cache *cache, const char *name);
