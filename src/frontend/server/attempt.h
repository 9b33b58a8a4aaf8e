/* What the routes that run code share: a turn in the queue, a lease, files in and out, an answer.
 */
#pragma once

#include "frontend/server/server.h"
#include "frontend/server/submission.h"

struct client {
	int fd;
	uint64_t arrival_ns; /* of the request's headers */
};

struct attempt {
	struct server *server;
	const struct submission *submission;
	struct awaited client_left;
	uint64_t last_start_ns; /* a later run could outlast the client; 0 if none could */
	struct ticket ticket;
	struct sharer sharer;
	sbx_result *result;
	json_t *fields; /* that the answer has besides status, message and executor_pod_name */
	size_t fetched_bytes;
	struct buffer message;
	bool succeeded;
	bool refused; /* the error is no fault of the sandbox, and nothing ran */
};

struct task {
	/* Reads the route's own fields. SBX_EINVAL or SBX_ELIMIT name the field. */
	int (*parse)(struct submission *submission, double max_timeout_seconds, sbx_error *err);
	/* The fields of an answer for which nothing ran. */
	const char *empty_fields;
	/* With the request's files in place. */
	int (*carry_out)(struct attempt *attempt, sbx_session *session, sbx_error *err);
};

extern const struct task run_code_task, run_jupyter_task, grade_task;

/*
 * Waits for a turn, carries the task out, and writes the answer, which also tells of a sandbox that
 * failed. The queue counts the answer's size until queue_forget_answer(). Errors are the client's
 * to hear of: SBX_EEMPTY if the body is no JSON object, those of the parser, SBX_EEXHAUSTED if it
 * should try again, and SBX_ECANCELLED when it has left.
 */
int attempt_serve(struct buffer *answer, const struct task *task, struct server *server,
                  struct bytes body, struct client client, sbx_error *err);

/* For tasks. */

#define fail_too_late(err) fail(err, SBX_EEXHAUSTED, "the run could no longer end in time: retry")
/* Takes over `value`, which is NULL if memory ran out. */
int attempt_set(struct attempt *attempt, const char *field, json_t *value, sbx_error *err);
/* Adds the request's fetch_files to the field "files". */
int attempt_fetch_files(struct attempt *attempt, sbx_session *session, sbx_error *err);
bool result_is_success(const sbx_result *result);
/* A compilation or a run, as SandboxFusion describes it; null for NULL. */
json_t *json_of_stage(const sbx_result *stage);
