/* Sealing a new entry, and making room for it. */
#include "cache/store.h"

#include "cache/cache.h"
#include "os/fd.h"
#include "os/tree.h"

#include <stdio.h>
#include <sys/stat.h>

#define MAX_CACHE_BYTES (UINT64_C(1) << 30)

static uint64_t size_bytes(const char *path)
{
	struct tree_walk walk;
	uint64_t total = 0;

	tree_walk_begin(&walk, AT_FDCWD, path);
	while (tree_walk_next(&walk) > 0)
		total += walk.info.size;
	tree_walk_end(&walk);
	return total;
}

/* Any user may read it, since a root caller's payload is one. A crash must leave no half of it. */
static int seal(const char *path)
{
	struct tree_walk walk;
	int found;

	tree_walk_begin(&walk, AT_FDCWD, path);
	while ((found = tree_walk_next(&walk)) > 0) {
		AUTO_CLOSE int fd =
			openat(walk.dir_fd, walk.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

		if (fd < 0 || fchmod(fd, walk.info.kind == FILE_DIRECTORY ? 0755 : 0644) < 0 ||
		    fsync(fd) < 0)
			break;
	}
	tree_walk_end(&walk);
	return found == 0 ? 0 : -1;
}

/* Whoever is using it sees all of it, or none. */
static int discard(const char *entry)
{
	return rename(entry, "work/old") < 0 ? -1 : tree_remove(AT_FDCWD, "work/old");
}

static const char *least_recently_used(struct arena *arena)
{
	AUTO_CLOSE_LISTING *listing = listing_open(AT_FDCWD, "ready");
	const char *oldest = "";
	uint64_t oldest_ns = UINT64_MAX;
	struct file_info info;

	for (const char *name; listing && (name = listing_next(listing));) {
		if (tree_examine(&info, listing_fd(listing), name) < 0 ||
		    info.modified_ns >= oldest_ns)
			continue;
		oldest = arena_printf(arena, "ready/%s", name);
		oldest_ns = info.modified_ns;
	}
	return oldest;
}

static void forget_old_requests(void)
{
	AUTO_CLOSE_LISTING *listing = listing_open(AT_FDCWD, "asked");
	struct stat st;

	for (const char *name; listing && (name = listing_next(listing));)
		if (fstatat(listing_fd(listing), name, &st, 0) == 0 &&
		    time(NULL) - st.st_mtime > CACHE_PAUSE_SECONDS)
			unlinkat(listing_fd(listing), name, 0);
}

int store_add(const char *made, const char *name, struct timespec begun)
{
	AUTO_ARENA arena = {0};
	const char *entry = arena_printf(&arena, "ready/%s", name);
	const char *read = arena_printf(&arena, "%s/" CACHE_READ_NAME, made);
	const struct timespec times[] = {begun, begun};
	uint64_t needed_bytes = size_bytes(made);

	if (needed_bytes > MAX_CACHE_BYTES || utimensat(AT_FDCWD, read, times, 0) < 0 ||
	    seal(made) < 0)
		return -1;
	forget_old_requests();
	discard(entry);
	while (size_bytes("ready") + needed_bytes > MAX_CACHE_BYTES)
		TRY(discard(least_recently_used(&arena)));
	return rename(made, entry);
}
