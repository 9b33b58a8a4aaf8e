/* The values in the query of a listing. */
#pragma once

#include "frontend/server/e2b/fields.h"

/* "KEY=VALUE&...", with each of those percent-encoded twice. It becomes an object. */
int e2b_parse_pairs(json_t **out, const char *text, sbx_error *err);
/* A time of RFC 3339, as milliseconds since 1970. */
int e2b_parse_time(int64_t *epoch_ms, const char *name, const char *text, sbx_error *err);
json_t *e2b_json_of_time(int64_t epoch_ms);
