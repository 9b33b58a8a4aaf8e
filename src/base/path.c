/* Paths. */
#include "base/path.h"

#include "base/buffer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_dots(const char *name, size_t size, size_t dots)
{
	return size == dots && strncmp(name, "..", dots) == 0;
}

const char *path_normalize(struct arena *arena, const char *base, const char *path)
{
	const char *at = path[0] == '/' ? path : arena_printf(arena, "%s/%s", base, path);
	char *out = arena_alloc(arena, strlen(at) + 2);
	size_t used = 0;

	if (!out)
		return "";
	while (*(at += strspn(at, "/"))) {
		size_t size = strcspn(at, "/");

		if (is_dots(at, size, 2)) {
			while (used > 0 && out[--used] != '/')
				continue;
		} else if (!is_dots(at, size, 1)) {
			out[used++] = '/';
			memcpy(out + used, at, size);
			used += size;
		}
		at += size;
	}
	out[used] = '\0';
	return used ? out : "/";
}

const char *path_below(const char *dir, const char *path)
{
	size_t size = strcmp(dir, "/") == 0 ? 0 : strlen(dir);

	if (strncmp(dir, path, size) != 0 || (path[size] != '/' && path[size] != '\0'))
		return NULL;
	return path + size + (path[size] == '/');
}

bool path_overlaps(const char *left, const char *right)
{
	return path_below(left, right) || path_below(right, left);
}

bool path_is_plain(const char *relative)
{
	for (const char *at = relative; *relative; at++) {
		size_t size = strcspn(at, "/");

		if (size == 0 || is_dots(at, size, 1) || is_dots(at, size, 2))
			return false;
		at += size;
		if (!*at)
			break;
	}
	return true;
}

const char *path_parent(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return "";
	return slash == path ? "/" : arena_copy(arena, path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_absolute(struct arena *arena, const char *path)
{
	if (path[0] == '/')
		return arena_text(arena, path);
	AUTO_FREE char *current = getcwd(NULL, 0);
	return current ? arena_printf(arena, "%s/%s", current, path) : NULL;
}

const char *path_resolve(struct arena *arena, const char *path)
{
	char resolved[PATH_MAX];

	return realpath(path, resolved) ? arena_text(arena, resolved) : NULL;
}

const char *path_read_link(struct arena *arena, int dir_fd, const char *path)
{
	char text[PATH_MAX];
	ssize_t size = readlinkat(dir_fd, path, text, sizeof(text));

	return size < 0 ? NULL : arena_copy(arena, text, (size_t)size);
}

bool path_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

bool path_is_directory(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static bool is_program(const char *path)
{
	return access(path, X_OK) == 0 && !path_is_directory(path);
}

const char *path_find_program(struct arena *arena, const char *name)
{
	if (strchr(name, '/'))
		return is_program(name) ? path_absolute(arena, name) : NULL;
	const char *at = getenv("PATH");
	if (!at)
		at = "/usr/local/bin:/usr/bin:/bin";
	while (*(at += strspn(at, ":"))) {
		int size = (int)strcspn(at, ":");
		const char *candidate = arena_printf(arena, "%.*s/%s", size, at, name);

		if (is_program(candidate))
			return path_absolute(arena, candidate);
		at += size;
	}
	return NULL;
}

const char *path_random_name(struct arena *arena)
{
	uint64_t bits = 0;

	if (TEMP_FAILURE_RETRY(getrandom(&bits, sizeof(bits), 0)) != sizeof(bits))
		arena->failed = true;
	return arena_printf(arena, "%016" PRIx64, bits);
}
