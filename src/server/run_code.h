/* POST /run_code. */
#pragma once

#include "server/server.h"

#include <jansson.h>

/*
 * Waits for a turn, runs the submission, and makes SandboxFusion's answer, which also tells of a
 * sandbox that failed. Errors are the client's to hear of: those of submission_parse(),
 * SBX_EEXHAUSTED for a full queue, and SBX_ECANCELLED when it has left.
 */
int run_code(json_t **answer, struct server *server, struct bytes body, int client_fd,
             sbx_error *err);
