/* What a client asks of a new sandbox. */
#pragma once

#include "frontend/server/e2b/fields.h"

enum {
	E2B_DEFAULT_TIMEOUT_SECONDS = 300
};

/* It owns nothing. */
struct e2b_settings {
	const char *template;
	json_t *metadata, *env;   /* objects of strings, or NULL */
	uint64_t memory_mb, cpus; /* 0 leaves it to the operator */
	bool is_offline;
};

int e2b_settings_read(struct e2b_settings *out, json_t *body, sbx_error *err);
/* The field "timeout", or else the default. */
int e2b_read_timeout(uint64_t *seconds, const json_t *body, sbx_error *err);
