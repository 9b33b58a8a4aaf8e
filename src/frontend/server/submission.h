/* The body of a POST, checked. Errors are SBX_EINVAL or SBX_ELIMIT, and name the field. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <jansson.h>

struct upload {
	const char *path;
	struct buffer content;
};

struct submission {
	json_t *document; /* only while it is read: it is many times the size of its text */
	const char *language;
	uint64_t memory_bytes;   /* 0: no limit */
	double max_seconds;      /* the sum of the deadlines that apply to its language */
	double timeouts_seconds; /* the sum of both, as a client reckons; 0 if none does */
	double compile_seconds;
	json_t *compiled_code; /* if other requests may share its compilation */
	bool is_wrapped;       /* as by verl: see wrapper.h */
	sbx_request *run;
	sbx_config *overrides; /* for its lease, or NULL */
	json_t *cells;         /* of a notebook, in place of `run` */
	double cell_seconds, total_seconds;
	struct arena arena;
	struct upload *uploads;
	size_t upload_count;
	struct strings fetch_paths;
};

#define AUTO_SUBMISSION __attribute__((cleanup(submission_free))) struct submission

/* Parses the document. SBX_EEMPTY if the body is not a JSON object. */
int submission_begin(struct submission *out, struct bytes body, sbx_error *err);
/* Reads the fields that all routes have, and frees the document. */
int submission_finish(struct submission *out, sbx_error *err);
void submission_free(struct submission *submission);
/* sbx_language_name()'s string for our name or SandboxFusion's, in any letter case; or NULL. */
const char *language_named(const char *name);

/* For a route's own fields, in between. */

/* NULL for a field that is absent or null. */
json_t *submission_field(const struct submission *submission, const char *name);
/* Makes submission->run of the field "code". */
int submission_read_code(struct submission *submission,
                         int (*make)(sbx_request **, const char *, size_t, sbx_error *),
                         sbx_error *err);
int submission_read_language(const char **out, const json_t *object, sbx_error *err);
/* `*seconds` comes in as the default. */
int submission_read_seconds(double *seconds, const struct submission *submission, const char *name,
                            double max_seconds, sbx_error *err);
/* The same for a field that sets an option of submission->run. */
int submission_read_timeout(double *out, struct submission *submission, const char *name,
                            const char *option, double max_seconds, sbx_error *err);
/* As in SandboxFusion, a string or a boolean may stand for a number. NAN if it is none. */
double number_of(const json_t *value);
/* Puts the field's name before the message of a call that has failed. */
int name_field(int code, const char *name, sbx_error *err);
