/* A client that watches a process: what is yet to be sent to it. */
#pragma once

#include "frontend/server/e2b/request.h"

struct e2b_watcher {
	struct e2b_stream stream;
	struct e2b_sandbox *sandbox; /* the request has a reference */
	struct event wake;
	/* Under the sandbox's lock. */
	LIST_ENTRY(e2b_watcher) link;
	bool is_listed; /* until it has been told of the end */
	struct buffer unsent;
};

/* Becomes the request's reply, which begins by naming the process. */
int e2b_watcher_new(struct e2b_watcher **out, struct e2b_request *request, const json_t *pid,
                    sbx_error *err);
/* Appends a ProcessEvent to a stream. It takes over `details`. */
void e2b_add_event(struct buffer *stream, const char *kind, json_t *details);
/* Needs the lock. After the last frames, the watcher is on no list. */
void e2b_watcher_tell(struct e2b_watcher *watcher, const struct buffer *frames, bool is_last);
