/* One submission's way through the queue and a lease, and the answer that comes of it. */
#include "frontend/server/attempt.h"

#include "frontend/common/console.h"
#include "frontend/common/drive.h"
#include "frontend/common/handles.h"
#include "frontend/common/json.h"
#include "frontend/common/spelling.h"
#include "frontend/server/advice.h"
#include "frontend/server/wire/base64.h"
#include "os/clock.h"

#include <string.h>

enum {
	MAX_FETCHED_BYTES = 64 << 20,
	ADVICE_PERIOD_MS = 60000,
};

static void attempt_free(struct attempt *attempt)
{
	sharing_leave(&attempt->sharer, &attempt->server->sharing);
	sbx_result_free(attempt->result);
	json_decref(attempt->fields);
	buffer_free(&attempt->message);
}

static void add_message(struct attempt *attempt, const char *text)
{
	buffer_printf(&attempt->message, "%s%s", attempt->message.size ? "\n" : "", text);
}

/* Whether a file call failed because of the path or the file. */
static bool is_about_the_file(int code)
{
	return code == SBX_EIO || code == SBX_EPOLICY || code == SBX_EINVAL || code == SBX_ELIMIT;
}

static int write_file(struct attempt *attempt, sbx_session *session, const struct upload *upload,
                      sbx_error *err)
{
	AUTO_REQUEST request = NULL;
	sbx_error cause;
	int code = sbx_request_new_write(&request, upload->path, buffer_text(&upload->content),
	                                 upload->content.size, &cause);

	if (code == 0)
		code = drive_call(NULL, session, request, attempt->client_left, -1, &cause);
	if (!is_about_the_file(code))
		return code < 0 ? error_copy(err, &cause) : 0;
	attempt->refused = true;
	advice_of_error(&attempt->message, &cause);
	return fail(err, code == SBX_ELIMIT ? SBX_ELIMIT : SBX_EINVAL, "files: %s",
	            buffer_text(&attempt->message));
}

static int read_file(struct attempt *attempt, sbx_session *session, const char *path,
                     sbx_error *err)
{
	AUTO_REQUEST request = NULL;
	AUTO_RESULT result = NULL;
	AUTO_BUFFER text = {0};
	size_t size;

	TRY(sbx_request_new_read(&request, path, err));
	TRY(drive_call(&result, session, request, attempt->client_left, -1, err));
	const char *data = sbx_result_data(&size, result);
	if (attempt->fetched_bytes + size > MAX_FETCHED_BYTES)
		return fail(err, SBX_ELIMIT, "'%s' would bring the fetched files past %d MiB", path,
		            MAX_FETCHED_BYTES >> 20);
	attempt->fetched_bytes += size;
	base64_encode(&text, data, size);
	if (text.failed || json_object_set_new(json_object_get(attempt->fields, "files"), path,
	                                       json_stringn(buffer_text(&text), text.size)) < 0)
		return fail_memory(err);
	return 0;
}

/* A file that cannot be had is left out. Unless it is simply missing, the message says why. */
static int fetch_file(struct attempt *attempt, sbx_session *session, const char *path,
                      sbx_error *err)
{
	int code = read_file(attempt, session, path, err);

	if (!is_about_the_file(code))
		return code;
	if (err->os_errno != ENOENT) {
		add_message(attempt, "fetch_files: ");
		advice_of_error(&attempt->message, err);
	}
	return 0;
}

int attempt_fetch_files(struct attempt *attempt, sbx_session *session, sbx_error *err)
{
	const struct strings *paths = &attempt->submission->fetch_paths;

	for (size_t i = 0; i < paths->count; i++)
		TRY(fetch_file(attempt, session, paths->items[i], err));
	return 0;
}

int attempt_set(struct attempt *attempt, const char *field, json_t *value, sbx_error *err)
{
	return json_object_set_new(attempt->fields, field, value) < 0 ? fail_memory(err) : 0;
}

static int carry_out(struct attempt *attempt, const struct task *task, sbx_error *err)
{
	const struct submission *submission = attempt->submission;
	struct pool_key key = {submission->language, submission->memory_bytes,
	                       submission->is_wrapped};
	AUTO_LEASE lease = {0};

	TRY(lease_begin(&lease, &attempt->server->pools, key, submission->overrides, err));
	for (size_t i = 0; i < submission->upload_count; i++)
		TRY(write_file(attempt, lease.session, &submission->uploads[i], err));
	return task->carry_out(attempt, lease.session, err);
}

bool result_is_success(const sbx_result *result)
{
	return sbx_result_termination(result) == SBX_TERMINATION_EXITED &&
	       sbx_result_exit_code(result) == 0;
}

json_t *json_of_stage(const sbx_result *stage)
{
	if (!stage)
		return json_null();
	sbx_termination termination = sbx_result_termination(stage);
	int64_t peak_bytes = sbx_result_peak_memory_bytes(stage);
	bool late =
		termination == SBX_TERMINATION_TIMEOUT || termination == SBX_TERMINATION_CPU_LIMIT;

	/* clang-format off */
	return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:s}",
		"status", late ? "TimeLimitExceeded" : "Finished",
		"execution_time", json_of_seconds(sbx_result_wall_seconds(stage)),
		"return_code", late ? json_null() : json_integer(sbx_result_exit_code(stage)),
		"stdout", json_of_stream(stage, sbx_result_stdout),
		"stderr", json_of_stream(stage, sbx_result_stderr),
		"cpu_time", json_of_seconds(sbx_result_cpu_seconds(stage)),
		"peak_memory_bytes", peak_bytes < 0 ? json_null() : json_integer(peak_bytes),
		"termination", sbx_termination_name(termination));
	/* clang-format on */
}

static json_t *json_of_attempt(const struct attempt *attempt, enum verdict verdict)
{
	json_auto_t *answer =
		json_pack("{s:s, s:o, s:o}", "status", verdict_name(verdict), "message",
	                  json_of_text(buffer_text(&attempt->message)), "executor_pod_name",
	                  json_of_text(attempt->server->pod_name));

	return json_object_update(answer, attempt->fields) < 0 ? NULL : json_incref(answer);
}

static int add_piece(const char *piece, size_t size, void *text)
{
	buffer_add(text, piece, size);
	return ((struct buffer *)text)->failed ? -1 : 0;
}

static int use_turn(struct buffer *answer, struct attempt *attempt, const struct task *task,
                    sbx_error *err)
{
	enum verdict verdict = VERDICT_SANDBOX_ERROR;
	int code = carry_out(attempt, task, err);

	if (attempt->refused || code == SBX_ECANCELLED)
		return code;
	if (code == 0) {
		verdict = attempt->succeeded ? VERDICT_SUCCESS : VERDICT_FAILED;
	} else {
		add_message(attempt, "");
		advice_of_error(&attempt->message, err);
		AUTO_ARENA arena = {0};
		complain("%s: %s", attempt->submission->language, spelled_with_flags(&arena, err));
	}
	attempt->server->metrics.runs[verdict]++;
	json_auto_t *value = json_of_attempt(attempt, verdict);
	if (value && json_dump_callback(value, add_piece, answer, JSON_FORMAT) == 0)
		return 0;
	buffer_free(answer);
	return fail_memory(err);
}

/* A tenth of the margin is kept for ending the run and sending its answer. */
static uint64_t last_start_ns(const struct submission *submission, struct client client,
                              uint64_t margin_ns)
{
	double unused_seconds = submission->timeouts_seconds - submission->max_seconds;

	if (!margin_ns || submission->timeouts_seconds == 0)
		return 0;
	return client.arrival_ns + (uint64_t)(unused_seconds * 1e9) + margin_ns - margin_ns / 10;
}

static int take_turn(struct attempt *attempt, struct server *server, sbx_error *err)
{
	uint64_t start_ns = clock_now_ns();

	attempt->ticket = (struct ticket){
		.stop = attempt->client_left,
		.deadline_ns = attempt->last_start_ns,
		.gate = sharing_gate(&attempt->sharer),
		.spared_ns = (uint64_t)(attempt->submission->compile_seconds * 1e9),
	};
	enum turn turn = queue_enter(&server->queue, &attempt->ticket);
	if (turn == TURN_QUEUE_FULL)
		return fail(err, SBX_EEXHAUSTED,
		            "all workers are busy and the queue is full: retry");
	if (turn == TURN_DISMISSED)
		return fail(err, SBX_EEXHAUSTED, "the server is shutting down: retry");
	if (turn == TURN_TOO_LATE)
		return fail_too_late(err);
	if (turn == TURN_ABANDONED)
		return fail(err, SBX_ECANCELLED, "the client has left");
	histogram_add(&server->metrics.queue_time, clock_now_ns() - start_ns);
	return 0;
}

static int serve_submission(struct buffer *answer, const struct task *task,
                            const struct submission *submission, struct server *server,
                            struct client client, sbx_error *err)
{
	__attribute__((cleanup(attempt_free))) struct attempt attempt = {
		.server = server,
		.submission = submission,
		.client_left = {client.fd, WAIT_HANG_UP},
		.last_start_ns = last_start_ns(submission, client, server->client_margin_ns),
		.fields = json_loads(task->empty_fields, 0, NULL),
	};

	if (submission->compiled_code)
		TRY(sharing_join(&attempt.sharer, &server->sharing, submission, err));
	TRY(take_turn(&attempt, server, err));
	uint64_t start_ns = clock_now_ns();
	int code = use_turn(answer, &attempt, task, err);
	queue_release_gate(&server->queue, &attempt.ticket, GATE_FREE);
	queue_leave(&server->queue, answer->size);
	histogram_add(&server->metrics.run_time, clock_now_ns() - start_ns);
	return code;
}

static void note_abandoned(struct server *server, struct client client)
{
	uint64_t now_ns = clock_now_ns(), due_ns = server->next_advice_ns;

	if (!server->client_margin_ns && now_ns >= due_ns &&
	    atomic_compare_exchange_strong(&server->next_advice_ns, &due_ns,
	                                   clock_after_ms(ADVICE_PERIOD_MS)))
		complain("a client gave up after %.1f s; verl scores that as a wrong answer, and "
		         "needs --client-margin 10s",
		         (double)(now_ns - client.arrival_ns) / 1e9);
	server->metrics.abandoned++;
}

int attempt_serve(struct buffer *answer, const struct task *task, struct server *server,
                  struct bytes body, struct client client, sbx_error *err)
{
	AUTO_SUBMISSION submission = {0};

	TRY(submission_begin(&submission, body, err));
	TRY(task->parse(&submission, server->max_timeout_seconds, err));
	TRY(submission_finish(&submission, err));
	int code = serve_submission(answer, task, &submission, server, client, err);
	if (code == SBX_ECANCELLED)
		note_abandoned(server, client);
	return code;
}
