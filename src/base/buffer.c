/* Growing byte strings. */
#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (buffer->failed || size > SIZE_MAX / 4 - buffer->size) {
		buffer->failed = true;
		return NULL;
	}
	size_t needed = buffer->size + size + 1;
	if (needed > buffer->capacity) {
		size_t capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
		char *data = realloc(buffer->data, capacity);

		if (!data) {
			buffer->failed = true;
			return NULL;
		}
		data[buffer->size] = '\0';
		buffer->data = data;
		buffer->capacity = capacity;
	}
	return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *room = size ? buffer_reserve(buffer, size) : NULL;

	if (!room)
		return;
	memcpy(room, data, size);
	buffer_commit(buffer, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char *text = NULL;
	va_list args;

	va_start(args, format);
	int size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0) {
		buffer->failed = true;
		return;
	}
	buffer_add(buffer, text, (size_t)size);
	free(text);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size)
		return;
	buffer->size = size;
	buffer->data[size] = '\0';
}

void buffer_drop(struct buffer *buffer, size_t size)
{
	if (size == 0)
		return;
	memmove(buffer->data, buffer->data + size, buffer->size - size);
	buffer_truncate(buffer, buffer->size - size);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

const char *buffer_tail(const struct buffer *buffer, size_t limit)
{
	return buffer_text(buffer) + (buffer->size > limit ? buffer->size - limit : 0);
}

void free_pointer(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}
