/* Error messages. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(sbx_error *err, int code, int os_errno, const char *format, ...)
{
	char text[128];
	va_list args;

	if (!err)
		return;
	err->code = code;
	err->os_errno = os_errno;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	if (os_errno)
		error_append(err, ": %s", strerror_r(os_errno, text, sizeof(text)));
}

void error_append(sbx_error *err, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	size_t used = strlen(err->message);
	va_start(args, format);
	vsnprintf(err->message + used, sizeof(err->message) - used, format, args);
	va_end(args);
}

int error_copy(sbx_error *to, const sbx_error *from)
{
	if (to)
		*to = *from;
	return from->code;
}
