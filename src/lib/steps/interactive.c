/* The steps that run a cell. The agent's side is src/agent/run/interpreter.c. */
#include "lib/steps/cells.h"

#include <inttypes.h>
#include <string.h>

/*
 * A fork copies one entry for each page, so a gigabyte takes ten times as long in small pages as in
 * huge ones. With these, glibc asks for huge pages, and keeps blocks that are too small for one of
 * their own together in the heap. The thresholds are the highest that it would reach by itself.
 */
#define MALLOC_TUNABLES                                                                            \
	"glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:"                             \
	"glibc.malloc.trim_threshold=67108864"

enum {
	MAX_PRINTABLE_BYTES = 400
};

const char *interactive_kernel_name(const sbx_config *config)
{
	static const char *const names[] = {[KERNEL_DEFAULT] = "default",
	                                    [KERNEL_IPYTHON] = "ipython",
	                                    [KERNEL_PYTHON] = "python"};

	return names[config->kernel_type];
}

/* Each cell says how to start the kernel, since the last may have been lost. */
struct command interactive_command(sbx_call *call, enum cell_task task, struct bytes source)
{
	const sbx_config *config = call->scheduler->config;
	const struct sandbox *sandbox = call->sandbox;
	struct arena *arena = &call->arena;
	struct command command = {.writable = VOLUMES_OF_RUN,
	                          .cell_task = task,
	                          .interpreter = call->request->interpreter,
	                          .source = source};

	STRINGS_ADD(arena, &command.argv, sandbox->plan.runtime.executable,
	            arena_printf(arena, "%s/kernel.py", sandbox->plan.guest_dir),
	            interactive_kernel_name(config),
	            arena_printf(arena, "%" PRIu64, config->history_size),
	            config->enable_plotting ? artifacts_plot_dir(call) : NULL);
	if (config->quiet_cells)
		strings_add(arena, &command.env, "SANDBOX_QUIET_CELLS=1");
	if (config->warm == WARM_ALWAYS && config->preload.count > 0)
		strings_add(arena, &command.env,
		            arena_printf(arena, "SANDBOX_PRELOAD=%s",
		                         strings_join(arena, &config->preload, " ")));
	if (!plan_variable(&sandbox->plan, "GLIBC_TUNABLES"))
		STRINGS_ADD(arena, &command.env, "GLIBC_TUNABLES=" MALLOC_TUNABLES,
		            "SANDBOX_OWN_VARIABLE=GLIBC_TUNABLES");
	command_limit_time(&command, call);
	return command;
}

const char *interactive_printable(struct buffer *text)
{
	size_t size = text->size < MAX_PRINTABLE_BYTES ? text->size : MAX_PRINTABLE_BYTES;

	if (size > 0)
		buffer_truncate(text, size - (text->data[size - 1] == '\n'));
	for (size_t i = 0; i < text->size; i++)
		if (text->data[i] < ' ' || text->data[i] > '~')
			text->data[i] = '?';
	return buffer_text(text);
}

int interactive_check_end(sbx_call *call)
{
	sbx_result *result = call->result;
	sbx_termination termination = sbx_result_termination(result);

	if (termination == SBX_TERMINATION_CANCELLED)
		return fail(&call->error, SBX_ECANCELLED, "the call was cancelled");
	if (termination == SBX_TERMINATION_TIMEOUT)
		return fail(&call->error, SBX_ETIMEOUT, "the interpreter did not answer in time");
	return result_succeeded(result) ? 0
	                                : fail(&call->error, SBX_ESANDBOX,
	                                       "the interpreter failed, with exit code %d",
	                                       sbx_result_exit_code(result));
}

static void describe_idle_death(sbx_result *result, const struct outcome *outcome)
{
	result_add_hint(
		result,
		"Before this cell, the interpreter died (%s %u). A copy has taken over "
		"its variables, without its threads, tasks, child processes and connections.",
		outcome->idle_signal ? "signal" : "exit code",
		outcome->idle_signal ? outcome->idle_signal : outcome->idle_exit_code);
}

static void describe_undone(sbx_result *result, uint32_t count)
{
	result_add_hint(
		result,
		"No copy could be made after the last %s, so the variables are from before %s.",
		count == 1 ? "cell that ended"
			   : arena_printf(&result->arena, "%u cells that ended", count),
		count == 1 ? "that" : "those");
}

void interactive_tell_losses(sbx_result *result)
{
	const struct outcome *outcome = &result->outcome;

	if (outcome->died_idle)
		describe_idle_death(result, outcome);
	if (outcome->variables_lost)
		result_add_hint(
			result,
			"The interpreter could not be kept, and its earlier variables are lost.");
	else if (outcome->rolled_back && outcome->undone_cells)
		result_add_hint(result, "The interpreter did not survive.");
	else if (outcome->rolled_back)
		result_add_hint(result,
		                "The interpreter did not survive, and its variables are as they "
		                "were before the cell.");
	if (outcome->undone_cells)
		describe_undone(result, outcome->undone_cells);
	if (outcome->locks_lost)
		result_add_hint(result,
		                "Its file locks are gone, so the files and databases that it had "
		                "locked are closed; open them again.");
}

static int conclude_cell(sbx_call *call)
{
	interactive_tell_losses(call->result);
	TRY(cell_report_read(call));
	return artifacts_collect(call);
}

int interactive_begin(sbx_call *call, enum cell_task task, struct bytes source, step_fn then)
{
	struct command command = interactive_command(call, task, source);

	if (call->request->workdir)
		TRY(files_resolve(&command.cwd, call, call->request->workdir));
	return command_begin(call, FRAME_CELL, &command, COMMAND_STREAMED | COMMAND_WITH_INPUT,
	                     then);
}

/* As in /proc/self/environ, and then an empty one. */
static void add_variables(struct buffer *source, const struct strings *variables)
{
	for (size_t i = 0; i < variables->count; i++)
		buffer_add(source, variables->items[i], strlen(variables->items[i]) + 1);
	buffer_add(source, "", 1);
}

int interactive_run(sbx_call *call)
{
	AUTO_BUFFER source = {0};

	add_variables(&source, &call->request->env);
	buffer_add(&source, call->request->data.data, call->request->data.size);
	if (source.failed)
		return fail_memory(&call->error);
	return interactive_begin(call, CELL_RUN, (struct bytes){source.data, source.size},
	                         conclude_cell);
}
