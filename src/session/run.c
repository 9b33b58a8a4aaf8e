/* The steps of running source code: install, compile, run. */
#include "session/call.h"

#include "base/clock.h"

enum {
	COMPILE_TIMEOUT_SECONDS = 60,
	COMPILE_OUTPUT_BYTES = 1 << 20
};

static const char *build_dir_of(sbx_call *call)
{
	const struct sandbox *sandbox = call->sandbox;

	return arena_printf(&call->arena, "%s/%td", sandbox->plan.places[PLACE_BUILD],
	                    call->build - sandbox->builds.slots);
}

static int run_program(sbx_call *call)
{
	struct command *command = &call->program.run;

	command->undo = call->request->action == ACTION_CASE;
	command->writable = command->undo ? PLACES_OF_CASE : PLACES_OF_RUN;
	command->timeout_ns = command_timeout_ns(call);
	return command_begin(call, FRAME_RUN, command, COMMAND_STREAMED | COMMAND_WITH_INPUT, NULL);
}

/* Goes on from the compiler's result, which is call->result. */
static int use_compilation(sbx_call *call)
{
	sbx_result *compilation = result_copy(call->result);
	int code = 0;

	if (!compilation)
		return fail_memory(&call->error);
	if (result_succeeded(compilation)) {
		code = run_program(call);
	} else {
		sbx_result *result = call->result;

		result->outcome.termination = SBX_TERMINATION_COMPILE_ERROR;
		result->ran = result->outcome.measured = false;
		call_emit(call, SBX_STREAM_STDOUT,
		          (struct bytes){result->out.data, result->out.size});
		call_emit(call, SBX_STREAM_STDERR,
		          (struct bytes){result->errors.data, result->errors.size});
	}
	call->result->compilation = compilation;
	return code;
}

static int keep_compilation(sbx_call *call)
{
	const struct outcome *outcome = &call->result->outcome;

	if (outcome->termination == SBX_TERMINATION_CANCELLED)
		return 0;
	if (outcome->termination == SBX_TERMINATION_EXITED && !outcome->disk_full &&
	    !call->program.recompile)
		call->build->result = result_copy(call->result);
	return use_compilation(call);
}

static int compile(sbx_call *call)
{
	const struct timeout *timeout = &call->request->compile_timeout;
	struct command *command = &call->program.compile;

	command->timeout_ns =
		timeout->given ? timeout->ns : COMPILE_TIMEOUT_SECONDS * NS_PER_SECOND;
	command->output_bytes = COMPILE_OUTPUT_BYTES;
	command->writable = PLACES_OF_COMPILER;
	command->unlimited = true;
	return command_begin(call, FRAME_RUN, command, COMMAND_QUIET, keep_compilation);
}

static int compile_once(sbx_call *call)
{
	struct builds *builds = &call->sandbox->builds;
	const sbx_result *known = build_result(call->build, call->request->data);

	if (!known) {
		bool used = builds_claim(builds, call->build, call->request->data);

		return used ? files_remove(call, build_dir_of(call), compile) : compile(call);
	}
	sbx_result *copy = result_copy(known);
	if (!copy)
		return fail_memory(&call->error);
	sbx_result_free(call->result);
	call->result = copy;
	builds_touch(builds, call->build);
	return use_compilation(call);
}

static int prepare_program(sbx_call *call)
{
	const struct runtime *runtime = &call->sandbox->runtime;

	call->build = builds_find(&call->sandbox->builds, call->request->data);
	const struct job job = {
		.arena = &call->arena,
		.source = call->request->data,
		.build_dir = build_dir_of(call),
		.is_case = call->request->action == ACTION_CASE,
	};
	TRY(runtime->config->language->program(&call->program, runtime, &job, &call->error));
	return call->program.compile.argv.count > 0 ? compile_once(call) : run_program(call);
}

int step_run(sbx_call *call)
{
	return install_libraries(call, &call->request->libraries, prepare_program);
}
