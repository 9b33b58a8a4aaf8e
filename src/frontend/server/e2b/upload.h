/* The encodings in which files arrive. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "frontend/server/e2b/status.h"

struct e2b_file {
	const char *path; /* "" if it has none */
	struct bytes content;
};

struct e2b_files {
	struct e2b_file *items;
	size_t count;
};

/* The parts of a multipart/form-data body. Their content stays in `body`. */
int e2b_read_form(struct e2b_files *out, struct arena *arena, const char *content_type,
                  struct bytes body, sbx_error *err);
int e2b_gunzip(struct buffer *out, struct bytes packed, size_t max_bytes, sbx_error *err);
