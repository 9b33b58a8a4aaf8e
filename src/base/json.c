/* JSON strings from bytes that need not be UTF-8. */
#include "base/json.h"

#include "base/buffer.h"

#include <string.h>

/* Takes one character, or the longest start of one, which Unicode says to replace as a unit. */
static size_t next_character(bool *whole, const unsigned char *at, size_t size)
{
	unsigned char lead = at[0];
	size_t wanted = lead < 0x80 ? 1 : lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	/* The second byte's range rules out long forms, surrogates and values past U+10FFFF. */
	unsigned char low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	unsigned char high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
	size_t taken = 1;

	while (lead <= 0xf4 && taken < wanted && taken < size && at[taken] >= low &&
	       at[taken] <= high) {
		taken++;
		low = 0x80;
		high = 0xbf;
	}
	*whole = taken == wanted;
	return taken;
}

json_t *json_of_bytes(const char *data, size_t size)
{
	AUTO_BUFFER text = {0};
	size_t copied = 0;

	for (size_t at = 0, taken; at < size; at += taken) {
		bool whole;

		taken = next_character(&whole, (const unsigned char *)data + at, size - at);
		if (whole)
			continue;
		buffer_add(&text, data + copied, at - copied);
		buffer_add_text(&text, "\xef\xbf\xbd");
		copied = at + taken;
	}
	if (!copied)
		return json_stringn(data, size);
	buffer_add(&text, data + copied, size - copied);
	return text.failed ? NULL : json_stringn(text.data, text.size);
}

json_t *json_of_text(const char *text)
{
	return text ? json_of_bytes(text, strlen(text)) : json_null();
}
