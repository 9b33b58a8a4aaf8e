/* Limits on a request's JSON. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Fails with SBX_ELIMIT if it is too deep or has too many values. Call it before parsing. */
int shape_check(struct bytes body, sbx_error *err);
