/* The usual reasons for which a host refuses namespaces, each with its remedy. */
#include "agent/diagnose.h"

#include "base/fd.h"

#include <string.h>

static bool file_has(const char *path, const char *text, bool whole)
{
	AUTO_BUFFER content = {0};

	if (file_read(&content, AT_FDCWD, path, 1 << 16) < 0)
		return false;
	return whole ? strcmp(buffer_text(&content), text) == 0
	             : strstr(buffer_text(&content), text) != NULL;
}

int diagnose_user_namespace(int code, sbx_error *err)
{
	static const struct {
		const char *path, *text;
		bool whole;
		const char *advice;
	} causes[] = {
		{"/proc/sys/user/max_user_namespaces", "0\n", true,
	         "User namespaces are switched off; allow them with: sudo sysctl "
	         "user.max_user_namespaces=16384"},
		{"/proc/sys/kernel/unprivileged_userns_clone", "0\n", true,
	         "User namespaces are for root only; allow them with: sudo sysctl "
	         "kernel.unprivileged_userns_clone=1"},
		{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", true,
	         "AppArmor restricts user namespaces, as on Ubuntu 24.04; install the profile "
	         "llm-sandbox-agent (see docs/security.md)"},
		{"/proc/self/status", "Seccomp:\t2", false,
	         "A syscall filter forbids user namespaces, as Docker's does; start the container "
	         "with --security-opt seccomp=unconfined --security-opt systempaths=unconfined"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		if (file_has(causes[i].path, causes[i].text, causes[i].whole)) {
			error_append(err, ". %s", causes[i].advice);
			return code;
		}
	}
	error_append(err, ". This host refuses user namespaces, as in a chroot or past the sysctl "
	                  "user.max_user_namespaces; use a container backend, or another host");
	return code;
}

int diagnose_proc(int code, sbx_error *err)
{
	error_append(err,
	             ". Parts of /proc are masked, as in a container, so the kernel refuses a new "
	             "one; start the container with --security-opt systempaths=unconfined, or "
	             "the pod with procMount: Unmasked");
	return code;
}

int diagnose_namespace_limit(int code, sbx_error *err)
{
	if (err && err->os_errno == ENOSPC)
		error_append(
			err,
			". Too many namespaces exist; raise the sysctls user.max_*_namespaces");
	return code;
}

void diagnose_launcher(const char *log, sbx_error *err)
{
	if (strstr(log, "Unknown option"))
		error_append(
			err,
			". This bwrap is too old; install 0.7 or later, or use backend=\"native\"");
	else if (strstr(log, "mount proc"))
		diagnose_proc(0, err);
	else if (strstr(log, "namespace") || strstr(log, "uid map") || strstr(log, "RTM_NEWADDR"))
		diagnose_user_namespace(0, err);
}
