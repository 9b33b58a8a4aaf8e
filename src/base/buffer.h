/* A growing byte string. A zeroed one is empty. Running out of memory sticks in `failed`. */
#pragma once

#include "base/error.h"

struct buffer {
	char *data; /* NUL-terminated unless NULL */
	size_t size;
	size_t capacity;
	bool failed;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free))) struct buffer
#define AUTO_FREE __attribute__((cleanup(free_pointer)))

void buffer_free(struct buffer *buffer);
/* Room for `size` more bytes, or NULL. Follow it with buffer_commit(). */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_truncate(struct buffer *buffer, size_t size);
/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* The last `limit` bytes at most, for quoting a program's output in a message. */
const char *buffer_tail(const struct buffer *buffer, size_t limit);

void free_pointer(void *pointer_to_pointer);
