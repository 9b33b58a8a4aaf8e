/* What may be asked of the windows-mxc backend. It refuses any kind of request that is not listed.
 */
#include "lib/steps/steps.h"

static const uint64_t honoured = ACTION_RUN | ACTION_EXEC | ACTIONS_COPY | ACTION_WRITE |
                                 ACTION_READ | ACTION_LIST | ACTION_STAT | ACTION_CHANGE |
                                 ACTION_LIST_PROCESSES | ACTION_PREPARE | ACTION_PING;

static const char *name_of(const sbx_request *request)
{
	if (request_is(request, ACTION_CASE | ACTION_GRADE))
		return "run test cases";
	if (request_is(request, ACTION_START | ACTION_SHELL))
		return "keep a process or a shell running";
	if (request_is(request, ACTION_AWAIT_PORT | ACTION_CONNECT | ACTION_FORWARD))
		return "reach a port";
	if (request_is(request, ACTION_SNAPSHOT))
		return "take a snapshot";
	return "do this kind of request";
}

int steps_check_for_mxc(const sbx_config *config, const sbx_request *request, sbx_error *err)
{
	const struct language *language = request->language ? request->language : config->language;

	if (language != &python_language && language != &javascript_language)
		return fail(err, SBX_ELANGUAGE, MXC_CANNOT("run %s"), language->name);
	if (request_is(request, ACTION_INSTALL) || request->libraries.count > 0)
		return fail(err, SBX_ENOINSTALL, MXC_CANNOT("install packages"));
	if (request->follow_links)
		return fail(err, SBX_EINVAL, MXC_CANNOT("honour {follow_links}"));
	if (request->lists_directories)
		return fail(err, SBX_EINVAL, MXC_CANNOT("list directories"));
	if (!request_is(request, honoured))
		return fail(err, SBX_EINVAL, MXC_CANNOT("%s"), name_of(request));
	return 0;
}
