/* Landlock: a second wall that says again what the mounts and namespaces say. */
#pragma once

#include "base/error.h"

/*
 * Makes a ruleset for the mount namespace that the caller is in: all of it readable, and only the
 * NULL-terminated `writable` and /dev writable. Without Landlock, *fd is -1 and *abi is 0.
 */
int landlock_build(int *fd, uint32_t *abi, const char *const *writable, sbx_error *err);
