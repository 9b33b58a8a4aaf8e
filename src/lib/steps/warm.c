/* The step that has Python written as a memory image. The agent keeps it: src/agent/warm/image.h.
 */
#include "lib/steps/steps.h"

#include "os/clock.h"

enum {
	TIMEOUT_SECONDS = 120,
	OUTPUT_BYTES = 1 << 20,
	QUOTED_BYTES = 2000,
	STATUS_IMPORT_FAILED = 3, /* src/guest/template/server.c has this too */
};

static int conclude(sbx_call *call)
{
	sbx_result *result = call->result;
	const char *said = buffer_tail(&result->errors, QUOTED_BYTES);

	if (result->outcome.termination == SBX_TERMINATION_CANCELLED)
		return call_report_cancelled(call);
	if (result->outcome.exit_code == STATUS_IMPORT_FAILED)
		return fail(&call->error, SBX_EINVAL,
		            "{preload} takes modules that the interpreter can import before any "
		            "package is installed, and one failed:\n%s",
		            said);
	call->sandbox->readiness.warm = result->outcome.warm;
	if (!result->outcome.warm)
		call->sandbox->readiness.cold_reason = arena_text(
			&call->sandbox->arena, *said ? said : "the interpreter made no image");
	return call->after_runtime(call);
}

int warm_make_image(sbx_call *call, step_fn then)
{
	struct sandbox *sandbox = call->sandbox;
	const sbx_config *config = sandbox->config;
	bool preloads = config->preload.count > 0;
	struct command command = {
		.source_path = arena_printf(&call->arena, "%s/" STAGED_STEM ".py",
	                                    sandbox->plan.volumes[VOLUME_WORK]),
		.timeout_ns = TIMEOUT_SECONDS * NS_PER_SECOND,
		.output_bytes = OUTPUT_BYTES,
		/* Imports may write caches, which no call is to find. */
		.writable = preloads ? VOLUME_BIT(VOLUME_TMP) | VOLUME_BIT(VOLUME_HOME)
	                             : VOLUMES_OF_RUN,
		.undo = preloads,
		.unlimited = true,
		.makes_image = true,
	};

	if (config->warm == WARM_ALWAYS && config->snapshot && !sandbox->readiness.warm &&
	    config->language == &python_language)
		sandbox->readiness.cold_reason = "the session began with a snapshot's files";
	if (!sandbox->plan.runtime.pauses_as_image || *sandbox->readiness.cold_reason)
		return then(call);
	STRINGS_ADD(&call->arena, &command.argv, sandbox->plan.runtime.executable,
	            command.source_path);
	call->after_runtime = then;
	return command_begin(call, FRAME_RUN, &command, COMMAND_QUIET, conclude);
}
