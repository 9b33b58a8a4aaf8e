/* Carries E2B's API over libmicrohttpd. */
#pragma once

#include "frontend/server/exchange.h"

/* Sets exchange->e2b. False without memory. */
bool http_e2b_begin(struct exchange *exchange, const char *method, const char *path);
/* These two set exchange->refusal if the request cannot be served. */
void http_e2b_admit(struct exchange *exchange);
/* After each piece of the body. */
void http_e2b_hear(struct exchange *exchange);
/* Sends the answer, or the refusal. */
enum MHD_Result http_e2b_respond(struct exchange *exchange);
void http_e2b_end(struct exchange *exchange);
