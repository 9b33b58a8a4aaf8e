/* Base64. */
#include "frontend/server/wire/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buffer *out, const char *data, size_t size)
{
	for (size_t at = 0; at < size; at += 3) {
		size_t count = size - at < 3 ? size - at : 3;
		char group[4] = {'=', '=', '=', '='};
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)(unsigned char)data[at + i] << (16 - 8 * i);
		for (size_t i = 0; i <= count; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		buffer_add(out, group, sizeof(group));
	}
}

bool base64_decode(struct buffer *out, const char *text, size_t size)
{
	char *room = buffer_reserve(out, size / 4 * 3 + 2);
	size_t made = 0;
	uint32_t bits = 0;
	unsigned bit_count = 0;
	bool padded = false;

	for (size_t at = 0; room && at < size; at++) {
		const char *digit = memchr(digits, text[at], sizeof(digits) - 1);

		padded |= text[at] == '=';
		if (text[at] == '=' || text[at] == '\r' || text[at] == '\n')
			continue;
		if (!digit || padded)
			return false;
		bits = bits << 6 | (uint32_t)(digit - digits);
		bit_count += 6;
		if (bit_count >= 8) {
			bit_count -= 8;
			room[made++] = (char)(bits >> bit_count);
		}
	}
	if (room)
		buffer_commit(out, made);
	return bit_count != 6; /* one digit alone holds no byte */
}
