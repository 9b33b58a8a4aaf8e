/* A client that watches a process. It may leave at any time, and the process goes on. */
#include "frontend/server/e2b/watcher.h"

#include "frontend/server/e2b/envelope.h"
#include "os/clock.h"

#include <stdlib.h>

void e2b_add_event(struct buffer *stream, const char *kind, json_t *details)
{
	e2b_envelope_add(stream, json_pack("{s:{s:o}}", "event", kind, details));
}

static void delist(struct e2b_watcher *watcher)
{
	if (watcher->is_listed)
		LIST_REMOVE(watcher, link);
	watcher->is_listed = false;
}

void e2b_watcher_tell(struct e2b_watcher *watcher, const struct buffer *frames, bool is_last)
{
	buffer_add(&watcher->unsent, frames->data, frames->size);
	watcher->unsent.failed |= frames->failed;
	if (is_last)
		delist(watcher);
	event_set(&watcher->wake);
}

static int next(struct e2b_stream *stream, struct buffer *out, struct awaited caller_left)
{
	struct e2b_watcher *watcher = (struct e2b_watcher *)stream;
	struct awaited fds[] = {{watcher->wake.fd, WAIT_READ}, caller_left};
	int ready = wait_any(fds, ARRAY_SIZE(fds), clock_after_ms(E2B_KEEPALIVE_MS));
	LOCKED(&watcher->sandbox->lock);

	if (ready < 0 || fds[1].ready || watcher->unsent.failed)
		return -1;
	if (ready == 0)
		e2b_add_event(out, "keepalive", json_object());
	event_clear(&watcher->wake);
	buffer_add(out, watcher->unsent.data, watcher->unsent.size);
	buffer_free(&watcher->unsent);
	condition_wake_all(&watcher->sandbox->changed);
	return watcher->is_listed;
}

static void watcher_free(struct e2b_stream *stream)
{
	struct e2b_watcher *watcher = (struct e2b_watcher *)stream;
	LOCKED(&watcher->sandbox->lock);

	delist(watcher);
	condition_wake_all(&watcher->sandbox->changed);
	event_close(&watcher->wake);
	buffer_free(&watcher->unsent);
	free(watcher);
}

int e2b_watcher_new(struct e2b_watcher **out, struct e2b_request *request, const json_t *pid,
                    sbx_error *err)
{
	struct e2b_watcher *watcher = *out = malloc(sizeof(*watcher));

	if (!watcher)
		return fail_memory(err);
	*watcher = (struct e2b_watcher){{next, watcher_free}, request->sandbox, EVENT_NONE};
	e2b_reply_stream(request, E2B_STREAM_TYPE, &watcher->stream);
	e2b_add_event(&request->reply.body, "start",
	              json_pack("{s:I}", "pid", json_integer_value(pid)));
	return event_open(&watcher->wake) < 0 ? fail_errno(err, SBX_ESANDBOX, "watch the process")
	                                      : 0;
}
