/* From the body of a request that was admitted, to its reply. */
#pragma once

#include "frontend/server/e2b/routes.h"

/* Handles what can be handled of a body that is still coming, and takes that off `body`. */
int e2b_hear(struct e2b_request *request, struct bytes *body, sbx_error *err);
/* Makes the reply, given the rest of the body. */
int e2b_answer(struct e2b_request *request, struct bytes body, sbx_error *err);
/* Makes the reply say what went wrong, in the form that the request's client reads. */
void e2b_refuse(struct e2b_request *request, const sbx_error *err);
/* Frees what it holds, and interrupts the code that its reply was waiting for. */
void e2b_request_end(struct e2b_request *request);
