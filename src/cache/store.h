/* Adding an entry to the cache, within its size. Only the maker that holds the lock may. */
#pragma once

#include <time.h>

/* The working directory is the cache. `made` becomes the entry, as of the time `begun`. */
int store_add(const char *made, const char *name, struct timespec begun);
