/* Only Linux has local sandboxes, and only those have a cache. */
#include "cache/cache.h"

bool cache_overlaps(const char *directory)
{
	(void)directory;
	return false;
}

int cache_give_up(void)
{
	return 0;
}

bool cache_is_lost(const struct cache *cache)
{
	(void)cache;
	return false;
}

struct cache cache_open(struct arena *arena)
{
	(void)arena;
	return (struct cache){0};
}

const char *cache_name(const struct cache *cache, struct arena *arena, const struct strings *recipe)
{
	(void)cache;
	(void)arena;
	(void)recipe;
	return NULL;
}

bool cache_has(const struct cache *cache, const char *name)
{
	(void)cache;
	(void)name;
	return false;
}

bool cache_ask(const struct cache *cache, const char *name)
{
	(void)cache;
	(void)name;
	return false;
}
