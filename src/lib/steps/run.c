/* The steps of running source code: install, compile, run. */
#include "lib/steps/steps.h"

static int run_case(sbx_call *call)
{
	struct command *command = &call->program.run;

	command->undo = true;
	command->cpu_ns = call->request->cpu_limit_ns;
	command->writable = VOLUMES_OF_CASE;
	command_limit_time(command, call);
	TRY(command_begin(call, FRAME_RUN, command,
	                  COMMAND_STREAMED | COMMAND_WITH_INPUT | COMMAND_INPUT_AS_FILE, NULL));
	if (call->program.compile.argv.count > 0)
		call->sandbox->builds.last_harmless_id = call->sandbox->last_id;
	return compile_attach(call);
}

static int run_program(sbx_call *call)
{
	struct command *command = &call->program.run;
	unsigned flags = COMMAND_STREAMED | COMMAND_WITH_INPUT;

	if (call->scheduler->config->conventions == CONVENTIONS_SANDBOXFUSION)
		flags |= COMMAND_INPUT_AS_FILE;
	command->writable = VOLUMES_OF_RUN;
	command_limit_time(command, call);
	TRY(command_begin(call, FRAME_RUN, command, flags, artifacts_collect));
	return compile_attach(call);
}

static int watch_program(sbx_call *call)
{
	return artifacts_watch(call, run_program);
}

static bool is_cell(const sbx_call *call)
{
	return call->scheduler->config->interactive && request_is(call->request, ACTION_RUN) &&
	       call->request->building == BUILD_AND_RUN &&
	       language_of_call(call) == call->sandbox->config->language;
}

static struct source source_of(sbx_call *call)
{
	const struct language *language = language_of_call(call);
	struct bytes text = call->request->data;

	if (call->request->is_text && language->as_text)
		text = language->as_text(&call->arena, text);
	return (struct source){language, text};
}

/* The session's compile_flags are for its own language. */
static struct submission submission_of(sbx_call *call)
{
	static const struct strings no_flags;
	const sbx_config *config = call->sandbox->config;
	bool is_case = request_is(call->request, ACTION_CASE);
	bool plotting = call->scheduler->config->enable_plotting && !is_case;

	return (struct submission){
		.arena = &call->arena,
		.config = config,
		.plan = &call->sandbox->plan,
		.language = call->source.language,
		.runtime = runtime_of_call(call),
		.compile_flags = call->other ? &no_flags : &config->compile_flags,
		.has_compile_flags = !call->other && config->given.compile_flags,
		.env = &call->request->env,
		.source = call->source.text,
		.extension = call->request->extension,
		.build_dir = compile_build_dir(call),
		.plot_dir = plotting ? artifacts_plot_dir(call) : NULL,
		.is_case = is_case,
	};
}

static int prepare_program(sbx_call *call)
{
	const sbx_request *request = call->request;
	struct command *run = &call->program.run;

	if (is_cell(call))
		return artifacts_watch(call, interactive_run);
	call->source = source_of(call);
	call->compiling.build = builds_find(&call->sandbox->builds, call->source);
	call->submission = submission_of(call);
	call->program.compile.env = runtime_compiler_variables(call);
	run->env = runtime_variables(call);
	strings_add_all(&call->arena, &run->env, request->env.items);
	/* A runtime takes both in as it starts, which a warm one has done without them. */
	run->warm = !call->other && request->argv.count == 0 && request->env.count == 0;
	TRY(call->source.language->program(&call->program, &call->submission, &call->error));
	strings_add_all(&call->arena, &run->argv, request->argv.items);
	if (request->building == BUILD_DONE)
		call->program.compile.argv.count = 0;
	if (request->building == BUILD_AND_COPY)
		return build_copy_make(call);
	if (request->building == BUILD_ONLY)
		return compile_once(call, step_nothing);
	return compile_once(call, call->submission.is_case ? run_case : watch_program);
}

static int check_runtime(sbx_call *call)
{
	return runtime_check(call, prepare_program);
}

static int install_requested(sbx_call *call)
{
	return install_libraries(call, &call->request->libraries, check_runtime);
}

int step_run(sbx_call *call)
{
	if (is_cell(call) && call->request->argv.count > 0)
		return fail(&call->error, SBX_EINVAL,
		            "a cell takes no {args}, since its interpreter is running already; set "
		            "sys.argv in the cell");
	if (!is_cell(call) && (call->request->interpreter || call->request->workdir))
		return fail(&call->error, SBX_EINVAL,
		            "a run takes an interpreter or a workdir only if it is a cell");
	return runtime_require(call, install_requested);
}
