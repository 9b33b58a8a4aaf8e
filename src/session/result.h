/* What a call gives back. */
#pragma once

#include "wire/messages.h"

struct sbx_result {
	struct arena arena;
	bool ran; /* a command ended, and `outcome` says how */
	struct outcome outcome;
	uint64_t timeout_ns;
	struct buffer out, errors, data;
	const char *hint;
	struct strings files;
	sbx_plot *plots;
	size_t plot_count;
	sbx_result *compilation;
};

/* NULL without memory. */
sbx_result *result_new(void);
/* Copies a command's outcome, output and hint. NULL without memory. */
sbx_result *result_copy(const sbx_result *result);
bool result_succeeded(const sbx_result *result);
bool result_lacks_memory(const sbx_result *result);
/* Appends the end of a command's output to a message. */
void result_quote(const sbx_result *result, sbx_error *err);
