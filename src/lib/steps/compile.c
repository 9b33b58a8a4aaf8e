/* The steps that compile a source, or find that its last compilation still holds. */
#include "lib/steps/steps.h"

#include "base/path.h"
#include "base/quantity.h"

#include <string.h>

enum {
	COMPILE_TIMEOUT_SECONDS = 60,
	COMPILE_OUTPUT_BYTES = 1 << 20
};

#define FNV_PRIME UINT64_C(0x100000001b3)

const char *compile_build_dir(sbx_call *call)
{
	const struct sandbox *sandbox = call->sandbox;

	return arena_printf(&call->arena, "%s/%td", sandbox->plan.volumes[VOLUME_BUILD],
	                    call->compiling.build - sandbox->builds.slots);
}

/* Without a limit of its own, the compiler gets its language's, or the run's if that is longer. */
static uint64_t timeout_ns(const sbx_call *call)
{
	const sbx_request *request = call->request;
	uint64_t usual_ns = call->program.compile.timeout_ns;

	if (request->compile_timeout.given)
		return request->compile_timeout.ns;
	if (!usual_ns)
		usual_ns = COMPILE_TIMEOUT_SECONDS * NS_PER_SECOND;
	return request->timeout.ns > usual_ns ? request->timeout.ns : usual_ns;
}

static void explain(sbx_call *call)
{
	sbx_result *result = call->result;
	sbx_termination termination = sbx_result_termination(result);

	if (termination == SBX_TERMINATION_TIMEOUT || termination == SBX_TERMINATION_OUTPUT_LIMIT)
		result->hint = NULL;
	if (termination == SBX_TERMINATION_TIMEOUT)
		result_add_hint(
			result, "The compiler was stopped at its time limit of %s; {%s} raises it.",
			quantity_ns_text(&result->arena, result->timeout_ns),
			call->request->compile_timeout.given ? "compile_timeout" : "timeout");
	else if (termination == SBX_TERMINATION_OUTPUT_LIMIT)
		result_add_hint(result, "The compiler was stopped after 1 MiB of messages.");
}

static void report_failure(sbx_call *call)
{
	sbx_result *result = call->result;

	result->outcome.termination = SBX_TERMINATION_COMPILE_ERROR;
	result->ran = result->outcome.measured = false;
	call_emit(call, SBX_STREAM_STDOUT, (struct bytes){result->out.data, result->out.size});
	call_emit(call, SBX_STREAM_STDERR,
	          (struct bytes){result->errors.data, result->errors.size});
}

static int use_result(sbx_call *call)
{
	struct builds *builds = &call->sandbox->builds;
	struct build *build = call->compiling.build;
	sbx_result *copy;

	build->epoch = call->compiling.epoch;
	builds->last_harmless_id = call->sandbox->last_id;
	builds_touch(builds, build);
	if (result_succeeded(build->result))
		return call->compiling.then(call);
	copy = result_copy(build->result);
	if (!copy)
		return fail_memory(&call->error);
	sbx_result_free(call->result);
	call->result = copy;
	report_failure(call);
	return compile_attach(call);
}

int compile_attach(sbx_call *call)
{
	if (call->program.compile.argv.count == 0)
		return 0;
	call->result->compilation = result_copy(call->compiling.build->result);
	return call->result->compilation ? 0 : fail_memory(&call->error);
}

static int keep_result(sbx_call *call)
{
	struct build *build = call->compiling.build;

	if (call->result->outcome.termination == SBX_TERMINATION_CANCELLED)
		return 0;
	explain(call);
	build->inputs_hash = call->compiling.inputs_hash;
	build->result = result_copy(call->result);
	return build->result ? use_result(call) : fail_memory(&call->error);
}

static int start_compiler(sbx_call *call)
{
	struct command *command = &call->program.compile;

	if (build_copy_fits(call))
		return build_copy_use(call, keep_result);
	command->timeout_ns = timeout_ns(call);
	command->output_bytes = COMPILE_OUTPUT_BYTES;
	command->writable = VOLUMES_OF_COMPILER;
	command->unlimited = true;
	return shortcut_compile(call, keep_result);
}

/* A failure is tried again in a later epoch: what was missing, or full, may no longer be. */
static int compile_if_stale(sbx_call *call)
{
	struct build *build = call->compiling.build;
	const sbx_result *known = build_result(build, call->source);

	if (known && result_succeeded(known) && build->inputs_hash == call->compiling.inputs_hash)
		return use_result(call);
	if (builds_claim(&call->sandbox->builds, build, call->source))
		return files_remove(call, compile_build_dir(call), start_compiler);
	return start_compiler(call);
}

static bool is_input(const struct entry *entry, const char *const *suffixes)
{
	size_t size = strlen(entry->path);

	if (entry->kind == FILE_DIRECTORY)
		return false;
	for (; *suffixes; suffixes++)
		if (size >= strlen(*suffixes) &&
		    strcmp(entry->path + size - strlen(*suffixes), *suffixes) == 0)
			return true;
	return entry->kind == FILE_LINK;
}

/* Renaming a directory changes its own time only. What it holds follows it in a listing. */
static bool holds_input(const sbx_call *call, const struct entry *dir)
{
	const struct entry *end = call->entries + call->entry_count;

	if (dir->kind != FILE_DIRECTORY || !*dir->path)
		return false;
	for (const struct entry *at = dir + 1; at < end && path_below(dir->path, at->path); at++)
		if (is_input(at, call->program.inputs))
			return true;
	return false;
}

static int survey_inputs(sbx_call *call);

/* A sum, so that the order of the listing does not matter. */
static int hash_inputs(sbx_call *call)
{
	for (size_t i = 0; i < call->entry_count; i++) {
		const struct entry *entry = &call->entries[i];
		uint64_t hash = entry->changed_ns;

		if (!is_input(entry, call->program.inputs) && !holds_input(call, entry))
			continue;
		for (const char *at = entry->path; *at; at++)
			hash = (hash ^ (unsigned char)*at) * FNV_PRIME;
		call->compiling.inputs_hash += hash;
		call->compiling.has_inputs = true;
	}
	return survey_inputs(call);
}

/* Where a user's own files are. A package that is installed changes a manifest there. */
static int survey_inputs(sbx_call *call)
{
	static const enum volume volumes[] = {VOLUME_WORK, VOLUME_TMP, VOLUME_HOME};

	if (!call->program.inputs || call->compiling.surveyed == ARRAY_SIZE(volumes))
		return compile_if_stale(call);
	return files_survey(call, call->sandbox->plan.volumes[volumes[call->compiling.surveyed++]],
	                    hash_inputs);
}

/* A compiler that ran out of time is not waited for again by each case of a series. */
static bool is_settled(const sbx_call *call, const sbx_result *known)
{
	return known->outcome.termination != SBX_TERMINATION_TIMEOUT ||
	       (call->request->action == ACTION_CASE && known->timeout_ns == timeout_ns(call));
}

int compile_once(sbx_call *call, step_fn then)
{
	struct builds *builds = &call->sandbox->builds;
	const sbx_result *known = build_result(call->compiling.build, call->source);

	if (call->program.compile.argv.count == 0)
		return then(call);
	call->compiling.then = then;
	bool alone = scheduler_is_alone(call);
	builds->epoch += !alone || builds->last_harmless_id != call->sandbox->last_id;
	call->compiling.epoch = builds->epoch;
	/* What runs beside it may change a file at any moment, so nothing found now holds later. */
	builds->epoch += !alone;
	if (known && call->compiling.build->epoch == builds->epoch && is_settled(call, known))
		return use_result(call);
	return survey_inputs(call);
}
