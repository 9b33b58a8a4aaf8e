/* Finding the cache, and the entries in it. */
#include "cache/cache.h"

#include "os/fd.h"
#include "os/files.h"
#include "os/tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

enum {
	MAX_READ_BYTES = 1 << 20
};

/* The caller may have threads, so the umask is left alone. */
static bool make_own_directory(struct stat *st, const char *path, mode_t mode)
{
	mkdir(path, mode);
	return stat(path, st) == 0 && S_ISDIR(st->st_mode) && st->st_uid == geteuid() &&
	       !(st->st_mode & (S_IWGRP | S_IWOTH));
}

static const char *location(struct arena *arena)
{
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (!base || *base != '/')
		base = home && *home == '/' ? arena_printf(arena, "%s/.cache", home) : NULL;
	return base ? arena_printf(arena, "%s/llm-sandbox/compilers", base) : NULL;
}

static const char *stop_file(struct arena *arena)
{
	const char *home = getenv("HOME");

	return home && *home == '/' ? arena_printf(arena, "%s/.llm-sandbox-no-cache", home) : "";
}

/* Who can write a directory on the way can replace a link there, or make what is missing. */
bool cache_overlaps(const char *directory)
{
	AUTO_ARENA arena = {0};
	const char *path = location(&arena), *real = path_resolve(&arena, directory);
	const char *cache = path ? path_resolve(&arena, path) : NULL;

	if (real && cache && path_below(cache, real))
		return true;
	for (; real && path && strlen(path) > 1; path = path_parent(&arena, path)) {
		const char *step = path_resolve(&arena, path);

		if (step && path_below(real, step))
			return true;
	}
	return false;
}

/* A compiler that stays has mapped an entry's files, so those must go out of reach. */
int cache_give_up(void)
{
	AUTO_ARENA arena = {0};
	const char *path = location(&arena);
	const char *note =
		arena_printf(&arena,
	                     "A sandbox could write to %s, so llm-sandbox does without it.\n"
	                     "When none can any more, delete that, and then this file.\n",
	                     path);

	if (file_create(AT_FDCWD, stop_file(&arena), bytes_of_text(note), S_IRUSR | S_IWUSR) < 0)
		return errno == EEXIST ? 0 : -1;
	tree_remove(AT_FDCWD, path);
	return 0;
}

struct cache cache_open(struct arena *arena)
{
	const char *path = location(arena);
	struct stat st;

	if (!path || path_exists(stop_file(arena)))
		return (struct cache){0};
	const char *ours = path_parent(arena, path);
	const char *ready = arena_printf(arena, "%s/ready", path);

	mkdir(path_parent(arena, ours), S_IRWXU);
	/* A root caller's payload is any user, so only `ready` itself is open to all. */
	if (!make_own_directory(&st, ours, S_IRWXU) || !make_own_directory(&st, path, S_IRWXU) ||
	    !make_own_directory(&st, ready, 0755) ||
	    ((st.st_mode & ACCESSPERMS) != 0755 && chmod(ready, 0755) < 0))
		return (struct cache){0};
	return (struct cache){path, ready, st.st_ino};
}

bool cache_is_lost(const struct cache *cache)
{
	AUTO_ARENA arena = {0};
	struct stat st;

	return cache->ready && (stat(cache->ready, &st) < 0 || st.st_ino != cache->inode ||
	                        st.st_uid != geteuid() || path_exists(stop_file(&arena)));
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
	while (*text++);
	return hash;
}

const char *cache_name(const struct cache *cache, struct arena *arena, const struct strings *recipe)
{
	uint64_t hash = FNV_BASIS;
	struct stat st;

	if (!cache->ready || cache_is_lost(cache) || recipe->count <= RECIPE_COMPILER ||
	    stat(recipe->items[RECIPE_COMPILER], &st) < 0)
		return NULL;
	for (size_t i = 0; i < recipe->count; i++)
		hash = hash_text(hash, recipe->items[i]);
	hash = hash_text(hash, arena_printf(arena, "%jd %jd.%ld", (intmax_t)st.st_size,
	                                    (intmax_t)st.st_ctim.tv_sec, (long)st.st_ctim.tv_nsec));
	return arena_printf(arena, "%016" PRIx64, hash);
}

/* A package manager sets a file's time of modification, but nobody can set this one. */
static bool has_changed_since(const char *path, struct timespec then)
{
	struct stat st;

	return stat(path, &st) < 0 || st.st_ctim.tv_sec > then.tv_sec ||
	       (st.st_ctim.tv_sec == then.tv_sec && st.st_ctim.tv_nsec >= then.tv_nsec);
}

/* The list has the time at which the making began. */
bool cache_has(const struct cache *cache, const char *name)
{
	AUTO_ARENA arena = {0};
	AUTO_BUFFER list = {0};
	const char *entry = arena_printf(&arena, "%s/%s", cache->ready, name);
	const char *read = arena_printf(&arena, "%s/" CACHE_READ_NAME, entry);
	struct stat st;

	if (stat(read, &st) < 0 || file_read(&list, AT_FDCWD, read, MAX_READ_BYTES) < 0)
		return false;
	for (char *rest = list.data, *path; (path = strsep(&rest, "\n"));)
		if (*path && has_changed_since(path, st.st_mtim))
			return false;
	utimensat(AT_FDCWD, entry, NULL, 0);
	return true;
}

bool cache_ask(const struct cache *cache, const char *name)
{
	AUTO_CLOSE int top = tree_open_directory(AT_FDCWD, cache->path, TREE_FOLLOW);
	AUTO_CLOSE int asked = top < 0 ? -1 : tree_open_directory(top, "asked", TREE_CREATE);
	struct stat st;

	if (fstatat(asked, name, &st, 0) == 0 &&
	    imaxabs(time(NULL) - st.st_mtime) > CACHE_PAUSE_SECONDS)
		unlinkat(asked, name, 0);
	return file_create(asked, name, (struct bytes){"", 0}, S_IRUSR | S_IWUSR) == 0;
}
