/* A started command, and the clients that watch its output. */
#pragma once

#include "frontend/server/e2b/request.h"

struct e2b_process {
	/* Fixed. */
	struct e2b_sandbox *sandbox; /* it has a reference */
	sbx_process *handle;
	json_t *info; /* its "pid", "config" and "tag" */
	bool has_terminal;

	atomic_size_t references;
	atomic_bool was_killed;
	/* Under the sandbox's lock. */
	TAILQ_ENTRY(e2b_process) link;
	LIST_HEAD(, e2b_watcher) watchers;
	bool has_ended;
};

#define AUTO_PROCESS __attribute__((cleanup(e2b_process_release))) struct e2b_process *

/* Takes over `handle`, lists the process, and makes its output the reply to the request. */
int e2b_process_adopt(struct e2b_request *request, sbx_process *handle, sbx_error *err);
/* The one that the field "process" names by its pid or tag. */
int e2b_process_find(struct e2b_process **out, struct e2b_sandbox *sandbox, const json_t *message,
                     sbx_error *err);
/* Makes its output from now on the reply to the request. */
int e2b_process_watch(struct e2b_process *process, struct e2b_request *request, sbx_error *err);
void e2b_process_release(struct e2b_process **process);
