/* Text for Jansson. Not part of the agent. */
#pragma once

#include <jansson.h>

/* A string of any bytes: what is not UTF-8 becomes U+FFFD. NULL when out of memory. */
json_t *json_of_bytes(const char *data, size_t size);
/* The same for a C string, or null for NULL. */
json_t *json_of_text(const char *text);
