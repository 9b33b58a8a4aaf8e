/* The lines of JSON in which /execute tells what code gave. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"

/* Takes over `line`, which is NULL if memory ran out. */
void e2b_add_line(struct buffer *out, json_t *line);
/* `stream` is "stdout" or "stderr". No text gives no line. */
void e2b_add_text(struct buffer *out, const char *stream, struct bytes text);
void e2b_add_error(struct buffer *out, sbx_exception error);
/* Its hint, its displays and its error. */
void e2b_add_result(struct buffer *out, const sbx_result *result);
