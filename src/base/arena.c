/* Arenas and the string lists that live in them. */
#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One allocation each, so that sanitizers see every bound. */
struct arena_block {
	struct arena_block *next;
	max_align_t data[];
};

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	arena->failed = false;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = size < SIZE_MAX / 2 ? calloc(1, sizeof(*block) + size) : NULL;

	if (!block) {
		arena->failed = true;
		return NULL;
	}
	block->next = arena->blocks;
	arena->blocks = block;
	return block->data;
}

const char *arena_copy(struct arena *arena, const void *data, size_t size)
{
	char *copy = arena_alloc(arena, size + 1);

	if (!copy)
		return "";
	return size ? memcpy(copy, data, size) : copy;
}

const char *arena_text(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
	char *text = NULL;
	va_list args;

	va_start(args, format);
	int size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0) {
		arena->failed = true;
		return "";
	}
	const char *copy = arena_copy(arena, text, (size_t)size);
	free(text);
	return copy;
}

void *arena_push(struct arena *arena, void *pointer_to_array, size_t *count, size_t element_size)
{
	char *array;

	memcpy(&array, pointer_to_array, sizeof(array));
	/* The capacity is twice the last power of two that the count reached, and one more. */
	if ((*count & (*count - 1)) == 0) {
		char *grown = arena_alloc(arena, (2 * *count + 2) * element_size);

		if (!grown)
			return NULL;
		if (*count)
			memcpy(grown, array, *count * element_size);
		array = grown;
		memcpy(pointer_to_array, &array, sizeof(array));
	}
	return array + (*count)++ * element_size;
}

struct bytes bytes_of_text(const char *text)
{
	return (struct bytes){text, strlen(text)};
}

size_t byte_order_mark_size(struct bytes text)
{
	return text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

void strings_add(struct arena *arena, struct strings *list, const char *item)
{
	const char **slot = ARENA_PUSH(arena, list->items, list->count);

	if (slot)
		*slot = item;
}

void strings_add_all(struct arena *arena, struct strings *list, const char *const *items)
{
	for (; items && *items; items++)
		strings_add(arena, list, *items);
}

bool strings_has(const struct strings *list, const char *item)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], item) == 0)
			return true;
	return false;
}

static int compare_items(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(struct strings *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_items);
}

static const char **find_key(const struct strings *list, const char *key)
{
	size_t size = strcspn(key, "=");

	for (size_t i = 0; i < list->count; i++)
		if (strncmp(list->items[i], key, size) == 0 && list->items[i][size] == '=')
			return &list->items[i];
	return NULL;
}

void strings_put(struct arena *arena, struct strings *list, const char *item)
{
	const char **slot = find_key(list, item);

	if (slot)
		*slot = item;
	else
		strings_add(arena, list, item);
}

const char *strings_get(const struct strings *list, const char *key)
{
	const char **slot = find_key(list, key);

	return slot ? strchr(*slot, '=') + 1 : NULL;
}

const char *strings_join(struct arena *arena, const struct strings *strings, const char *separator)
{
	const char *joined = "";

	for (size_t i = 0; i < strings->count; i++)
		joined = arena_printf(arena, "%s%s%s", joined, i ? separator : "",
		                      strings->items[i]);
	return joined;
}
