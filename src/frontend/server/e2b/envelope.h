/* The Connect protocol's streams: each message is a byte of flags, a length and JSON. */
#pragma once

#include "base/buffer.h"
#include "frontend/server/e2b/fields.h"

#define E2B_STREAM_TYPE "application/connect+json"

/* Takes the first message off `stream`. *out is NULL if that has not come whole. */
int e2b_envelope_take(json_t **out, struct bytes *stream, sbx_error *err);
/* Takes over `message`, which is NULL if memory ran out. */
void e2b_envelope_add(struct buffer *stream, json_t *message);
/* The last of a stream. `failure` is NULL if all went well. */
void e2b_envelope_add_end(struct buffer *stream, const sbx_error *failure);
/* A failure as Connect describes it. */
json_t *e2b_json_of_failure(const sbx_error *failure);
