/* Why a request fails. An sbx_error here has one of the library's codes, or one of these. */
#pragma once

#include "base/error.h"

/* Each is its HTTP status, negated. */
enum {
	E2B_BAD_REQUEST = -400,
	E2B_UNAUTHORIZED = -401,
	E2B_FORBIDDEN = -403,
	E2B_NOT_FOUND = -404,
	E2B_CONFLICT = -409,
	E2B_TOO_LARGE = -413,
	E2B_BAD_TYPE = -415,
	E2B_TOO_MANY = -429,
	E2B_INTERNAL = -500,
	E2B_UNSUPPORTED = -501,
	E2B_GONE = -502, /* the SDKs take this for a sandbox that has ended */
	E2B_UNAVAILABLE = -503,
	E2B_LATE = -504,
	E2B_NO_SPACE = -507,
};

#define fail_unsupported(err, format, ...)                                                         \
	fail(err, E2B_UNSUPPORTED, "not supported by llm-sandbox: " format, ##__VA_ARGS__)

/* One of the codes above. */
int e2b_status_of(const sbx_error *err);
/* The Connect protocol's name for one of those. */
const char *e2b_status_name(int status);
