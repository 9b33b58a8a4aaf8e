/* What a call gives back. */
#pragma once

#include "os/socket.h"
#include "protocol/messages.h"

struct sbx_result {
	struct arena arena;
	bool ran; /* a command ended, and `outcome` says how */
	struct outcome outcome;
	uint64_t timeout_ns;
	struct buffer out, errors, data;
	uint64_t dropped_bytes;
	sbx_error *hint; /* kept as an error is, for the options that it names; or NULL */
	struct strings files;
	sbx_plot *plots;
	size_t plot_count;
	const char *value;       /* of a cell, or NULL */
	sbx_exception exception; /* none if it has no name */
	struct strings displays;
	sbx_grade *grades; /* it owns their results */
	size_t grade_count;
	sbx_process **processes; /* it has a reference to each */
	size_t process_count;
	sbx_result *compilation;
	struct {
		const char *language; /* NULL unless the result holds a copy of a build */
		struct bytes text;
	} built;
	sbx_change *changes;
	size_t change_count;
	sbx_snapshot *snapshot; /* it has a reference; or NULL */
	uint64_t number;        /* of a shell or a forward */
	uint16_t port;          /* of a forward, on the host */
	bool has_socket;
	os_socket socket;
	sbx_stat stat;           /* if it has a kind */
	sbx_tool_call tool_call; /* if it has a name */
};

/* NULL without memory. */
sbx_result *result_new(void);
/* Copies a command's outcome, output and hint. NULL without memory. */
sbx_result *result_copy(const sbx_result *result);
/* Adds a sentence to the hint, with a format as fail() takes it. */
#define result_add_hint(result, ...) error_append(result_open_hint(result), __VA_ARGS__)
sbx_error *result_open_hint(sbx_result *result);
void result_add_process(sbx_result *result, sbx_process *process);
void result_mark_cancelled(sbx_result *result);
bool result_succeeded(const sbx_result *result);
bool result_lacks_memory(const sbx_result *result);
/* Appends the end of a command's output to a message. */
void result_quote(const sbx_result *result, sbx_error *err);
