/* Paths as text, and looking them up on the host. Results live in the arena. */
#pragma once

#include "base/arena.h"

/* Joins `path` to the absolute `base` unless it is absolute, and folds "//", "." and "..". */
const char *path_normalize(struct arena *arena, const char *base, const char *path);
/* What follows `dir` in `path` ("" for dir itself), or NULL if it lies elsewhere. */
const char *path_below(const char *dir, const char *path);
/* Whether one of the two holds the other. */
bool path_overlaps(const char *left, const char *right);
/* Whether every component is a name: not empty, "." or "..". The empty path is. */
bool path_is_plain(const char *relative);
/* "/" for a top-level name, and "" for a bare one. */
const char *path_parent(struct arena *arena, const char *path);
const char *path_name(const char *path);

/*
 * Joins to the current directory and folds nothing, since ".." may follow a link. NULL on failure.
 */
const char *path_absolute(struct arena *arena, const char *path);
/* With every link resolved, or NULL with errno set. */
const char *path_resolve(struct arena *arena, const char *path);
/* A link's text, or NULL. */
const char *path_read_link(struct arena *arena, int dir_fd, const char *path);
bool path_exists(const char *path);
bool path_is_directory(const char *path);
/*
 * The absolute path of an executable file on the caller's PATH (or `name`, with a slash), or NULL.
 */
const char *path_find_program(struct arena *arena, const char *name);
/* 16 random hex digits, for names that must not collide. */
const char *path_random_name(struct arena *arena);
