/*
 * Memory that is released all at once, for plans and commands made of many small strings. A zeroed
 * arena is empty. Running out of memory sticks in `failed` and yields empty strings and short
 * lists, so check it once, before acting on what was built.
 */
#pragma once

#include "base/error.h"

struct arena {
	struct arena_block *blocks;
	bool failed;
};

struct bytes {
	const char *data;
	size_t size;
};

/* `items` is NULL-terminated, as exec wants it, unless it is NULL. */
struct strings {
	const char **items;
	size_t count;
};

#define AUTO_ARENA __attribute__((cleanup(arena_free))) struct arena

void arena_free(struct arena *arena);
/* Zeroed memory, or NULL. */
void *arena_alloc(struct arena *arena, size_t size);
/* A NUL-terminated copy. */
const char *arena_copy(struct arena *arena, const void *data, size_t size);
const char *arena_text(struct arena *arena, const char *text);
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/*
 * Appends a zeroed element to an array that only this function has grown, and returns it, or NULL.
 * A zeroed element always follows the last.
 */
void *arena_push(struct arena *arena, void *pointer_to_array, size_t *count, size_t element_size);
#define ARENA_PUSH(arena, array, count) arena_push(arena, &(array), &(count), sizeof(*(array)))

struct bytes bytes_of_text(const char *text);
/* The length of the UTF-8 mark with which some editors begin a file, or 0. */
size_t byte_order_mark_size(struct bytes text);

/* These keep the pointers that they are given. */
void strings_add(struct arena *arena, struct strings *list, const char *item);
void strings_add_all(struct arena *arena, struct strings *list, const char *const *items);
#define STRINGS_ADD(arena, list, ...)                                                              \
	strings_add_all(arena, list, (const char *const[]){__VA_ARGS__, NULL})
bool strings_has(const struct strings *list, const char *item);
void strings_sort(struct strings *list);
const char *strings_join(struct arena *arena, const struct strings *strings, const char *separator);

/* For lists of "KEY=value". Putting replaces an item with the same key. */
void strings_put(struct arena *arena, struct strings *list, const char *item);
const char *strings_get(const struct strings *list, const char *key);
