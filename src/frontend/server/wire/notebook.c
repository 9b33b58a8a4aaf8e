/* A cell's result, in the terms of Jupyter. */
#include "frontend/server/wire/notebook.h"

json_t *notebook_bundle(const char *display)
{
	json_t *bundle = json_loads(display, JSON_ALLOW_NUL, NULL);

	/* Jansson's integers have 64 bits. */
	if (!bundle)
		bundle = json_loads(display, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
	return bundle ? bundle : json_object();
}

sbx_exception notebook_error(struct arena *arena, const sbx_result *result)
{
	sbx_termination termination = sbx_result_termination(result);
	int exit_code = sbx_result_exit_code(result);

	if (sbx_result_exception(result))
		return *sbx_result_exception(result);
	if (termination == SBX_TERMINATION_EXITED && exit_code == 0)
		return (sbx_exception){0};
	if (termination == SBX_TERMINATION_EXITED && !sbx_result_rolled_back(result))
		return (sbx_exception){"SystemExit", arena_printf(arena, "%d", exit_code), ""};
	return (sbx_exception){"DeadKernelError", sbx_termination_name(termination), ""};
}
