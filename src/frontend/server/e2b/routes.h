/* Which requests there are, and who may make them. */
#pragma once

#include "frontend/server/e2b/handlers.h"

struct e2b_route {
	const char *method;
	const char *pattern; /* "*" is one part of a path, and "**" all the rest */
	enum {
		KEY_ALONE,     /* the server's token */
		KEY_AND_PATH,  /* that, for the sandbox that the path names */
		SANDBOX_TOKEN, /* a sandbox's id and its own token */
	} access;
	enum {
		BODY_IGNORED,
		BODY_JSON,
		BODY_BYTES,
		BODY_MESSAGE,  /* a stream of one */
		BODY_MESSAGES, /* a stream, which is handled as it comes */
	} body;
	e2b_handler *handler;
};

/* Judges a request by its headers, and gives it its route, name and sandbox. */
int e2b_admit(struct e2b_request *request, sbx_error *err);
/* For a sandbox that is unknown, or has ended. */
int e2b_fail_missing(const struct e2b_request *request, sbx_error *err);
