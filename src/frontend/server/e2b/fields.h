/* The fields of a request's JSON. One that is absent or null leaves *out as it is. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "frontend/server/e2b/status.h"

/* No text at all is an empty object. */
int e2b_parse_object(json_t **out, struct bytes text, sbx_error *err);
/* NULL for null. `object` may be anything. */
json_t *e2b_field(const json_t *object, const char *name);

int e2b_read_text(const char **out, const json_t *object, const char *name, sbx_error *err);
/* This one must be there, and not be empty. */
int e2b_need_text(const char **out, const json_t *object, const char *name, sbx_error *err);
int e2b_read_flag(bool *out, const json_t *object, const char *name, sbx_error *err);
int e2b_read_count(uint64_t *out, const json_t *object, const char *name, uint64_t min,
                   uint64_t max, sbx_error *err);
/* An object of strings, which stays `object`'s. */
int e2b_read_map(json_t **out, const json_t *object, const char *name, sbx_error *err);
/* A field that is not among the NULL-terminated `known` must ask for nothing, as false does. */
int e2b_refuse_others(json_t *object, const char *const *known, sbx_error *err);
