/* From the library's errors to those that the SDKs expect. */
#include "frontend/server/e2b/status.h"

static int status_of_errno(int os_errno)
{
	switch (os_errno) {
	case ENOENT:
	case ENOTDIR:
		return E2B_NOT_FOUND;
	case EACCES:
	case EPERM:
	case EROFS:
		return E2B_FORBIDDEN;
	case EBUSY:
	case EEXIST:
	case EINVAL:
	case EISDIR:
	case ENAMETOOLONG:
	case ENOTEMPTY:
	case EPIPE:
	case EXDEV:
		return E2B_BAD_REQUEST;
	default:
		return E2B_INTERNAL;
	}
}

int e2b_status_of(const sbx_error *err)
{
	switch (err->code) {
	case SBX_EINVAL:
	case SBX_EEMPTY:
	case SBX_EPOLICY:
	case SBX_ELANGUAGE:
		return E2B_BAD_REQUEST;
	case SBX_ELIMIT:
		return err->os_errno == ENOSPC || err->os_errno == EDQUOT ? E2B_NO_SPACE
		                                                          : E2B_TOO_LARGE;
	case SBX_EIO:
		return status_of_errno(err->os_errno);
	default:
		return err->code <= E2B_BAD_REQUEST ? err->code : E2B_INTERNAL;
	}
}

const char *e2b_status_name(int status)
{
	static const struct {
		int status;
		const char *name;
	} names[] = {
		{E2B_BAD_REQUEST, "invalid_argument"}, {E2B_UNAUTHORIZED, "unauthenticated"},
		{E2B_FORBIDDEN, "permission_denied"},  {E2B_NOT_FOUND, "not_found"},
		{E2B_CONFLICT, "already_exists"},      {E2B_TOO_LARGE, "resource_exhausted"},
		{E2B_BAD_TYPE, "invalid_argument"},    {E2B_TOO_MANY, "resource_exhausted"},
		{E2B_UNSUPPORTED, "unimplemented"},    {E2B_GONE, "unavailable"},
		{E2B_UNAVAILABLE, "unavailable"},      {E2B_LATE, "deadline_exceeded"},
		{E2B_NO_SPACE, "resource_exhausted"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].status == status)
			return names[i].name;
	return "internal";
}
