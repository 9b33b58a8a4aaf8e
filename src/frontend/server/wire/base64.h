/* The standard base64 of RFC 4648, in which files travel. */
#pragma once

#include "base/buffer.h"

void base64_encode(struct buffer *out, const char *data, size_t size);
/* Line breaks and missing padding are fine. False if the text is not base64. */
bool base64_decode(struct buffer *out, const char *text, size_t size);
