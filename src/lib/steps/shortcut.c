/*
 * The steps that run a compiler, by its language's shortcut if there is one. Whenever that leaves a
 * doubt, the plain command runs after it, and gives the result.
 */
#include "lib/steps/steps.h"

#include "lib/call/hint.h"
#include "lib/helper.h"
#include "os/clock.h"
#include "os/spawn.h"

#include <string.h>

enum {
	MAKER_LEAVES_MS = 1000,
	WARM_ANSWER_MS = 5000,
	WARM_LIFE_SECONDS = 300, /* so that an idle session gives its memory back */
};

static const struct shortcut *shortcut_of(const sbx_call *call)
{
	return call->submission.language->shortcut;
}

static const struct cache *cache_of(const sbx_call *call)
{
	return &call->sandbox->deployment.cache;
}

/* Its first process ends at once. */
static void start_maker(sbx_call *call)
{
	static const int fds[] = {-1, -1, -1};
	const sbx_config *config = call->sandbox->config;
	struct arena *arena = &call->arena;
	struct strings argv = {0};
	const char *program;
	struct child child;

	if (helper_find(&program, CACHE_MAKER_PROGRAM, arena, NULL) < 0)
		return;
	STRINGS_ADD(arena, &argv, program, call->shortcut.entry, "backend", config->backend->name,
	            "lang", language_base(config->language));
	if (config->bwrap_path)
		STRINGS_ADD(arena, &argv, "bwrap_path", config->bwrap_path);
	if (config->nsjail_path)
		STRINGS_ADD(arena, &argv, "nsjail_path", config->nsjail_path);
	strings_add(arena, &argv, "--");
	strings_add_all(arena, &argv, call->shortcut.recipe.items);
	const struct spawn spawn = {.argv = argv.items, .fds = fds, .fd_count = ARRAY_SIZE(fds)};
	if (!arena->failed && child_spawn(&child, &spawn, NULL) == 0)
		child_end(&child, MAKER_LEAVES_MS);
}

/* Only now, so that the maker takes no processor from the compilation that missed the entry. */
static int have_entry_made(sbx_call *call)
{
	if (cache_ask(cache_of(call), call->shortcut.entry))
		start_maker(call);
	return call->shortcut.then(call);
}

static int finish_plain(sbx_call *call)
{
	call->result->timeout_ns = call->program.compile.timeout_ns;
	call->result->outcome.wall_ns += call->shortcut.spent_ns;
	return call->shortcut.then(call);
}

/* It gets what the quick command has left of the time limit. */
static int run_plain(sbx_call *call)
{
	struct command command = call->program.compile;
	uint64_t spent_ns = call->shortcut.spent_ns;

	if (command.timeout_ns)
		command.timeout_ns =
			command.timeout_ns > spent_ns ? command.timeout_ns - spent_ns : 1;
	return command_begin(call, FRAME_RUN, &command, COMMAND_QUIET, finish_plain);
}

static int start_over(sbx_call *call)
{
	return files_remove(call, call->submission.build_dir, run_plain);
}

/* Each line names the source, or is indented as a quotation of it is. */
static bool speaks_only_of_source(const sbx_call *call)
{
	const char *path = call->program.compile.source_path;

	for (const char *line = buffer_text(&call->result->errors); *line;) {
		if (*line != ' ' && strncmp(line, path, strlen(path)) != 0)
			return false;
		line += strcspn(line, "\n");
		line += *line == '\n';
	}
	return call->result->out.size == 0;
}

/* A good program must not run out of time for the sake of its warnings' wording. */
static bool has_time_to_repeat(const sbx_call *call)
{
	uint64_t timeout_ns = call->program.compile.timeout_ns;

	return !timeout_ns || call->shortcut.spent_ns < timeout_ns / 4;
}

/* An entry that is being deleted can look whole. A compiler that misses a part of it names it. */
static bool is_as_good_as_plain(const sbx_call *call)
{
	const sbx_result *result = call->result;
	sbx_termination termination = sbx_result_termination(result);

	/* What timed out would do so the plain way too. */
	if (termination == SBX_TERMINATION_CANCELLED || termination == SBX_TERMINATION_TIMEOUT)
		return true;
	if (!shortcut_of(call)->keeps_messages)
		return result_succeeded(result) &&
		       (speaks_only_of_source(call) || !has_time_to_repeat(call));
	return termination == SBX_TERMINATION_EXITED &&
	       !strstr(buffer_text(&result->errors), call->shortcut.entry) &&
	       cache_has(cache_of(call), call->shortcut.entry);
}

static int check_quick(sbx_call *call)
{
	const struct outcome *outcome = &call->result->outcome;

	/* Waiting for a processor does not count against a time limit. */
	call->shortcut.spent_ns = clock_sooner(outcome->wall_ns, outcome->cpu_ns);
	return is_as_good_as_plain(call) ? call->shortcut.then(call) : start_over(call);
}

static bool warm_has_ended(const sbx_call *call)
{
	return !call->sandbox->warm_compiler.job_id;
}

static bool warm_is_done(const sbx_call *call)
{
	return warm_has_ended(call) || warm_compiler_answer(&(uint32_t){0}, &(struct bytes){0},
	                                                    &call->sandbox->warm_compiler);
}

static int do_without_warm(sbx_call *call)
{
	call->shortcut.asks = false;
	return start_over(call);
}

static int take_warm_answer(sbx_call *call)
{
	struct warm_compiler *compiler = &call->sandbox->warm_compiler;
	struct bytes messages;
	uint32_t exit_code;

	if (!warm_compiler_answer(&exit_code, &messages, compiler)) {
		warm_compiler_end(compiler, &call->sandbox->channel);
		return exchange_await(call, warm_has_ended, 0, do_without_warm);
	}
	call->shortcut.asks = compiler->is_asked = false;
	TRY(call_clear_result(call));
	sbx_result *result = call->result;
	result->ran = true;
	result->timeout_ns = call->program.compile.timeout_ns;
	result->outcome = (struct outcome){.exit_code = exit_code,
	                                   .wall_ns = clock_now_ns() - call->shortcut.asked_ns,
	                                   .warm = true,
	                                   .denial_detail = ""};
	buffer_add(&result->errors, messages.data, messages.size);
	hint_add(result, call->scheduler, HINT_OF_TOOL);
	return call->shortcut.then(call);
}

static int ask_warm(sbx_call *call, struct quick_way *way)
{
	struct sandbox *sandbox = call->sandbox;
	struct warm_compiler *compiler = &sandbox->warm_compiler;

	if (call->arena.failed)
		return fail_memory(&call->error);
	way->warm.writable = VOLUME_BIT(VOLUME_BUILD);
	way->warm.timeout_ns = WARM_LIFE_SECONDS * NS_PER_SECOND;
	if (!compiler->job_id)
		warm_compiler_start(compiler, &sandbox->channel, ++sandbox->last_id, &way->warm);
	warm_compiler_ask(compiler, &sandbox->channel, way->question);
	call->shortcut.asks = true;
	call->shortcut.asked_ns = clock_now_ns();
	uint64_t until_ns = clock_sooner(clock_after_ms(WARM_ANSWER_MS),
	                                 call->program.compile.timeout_ns
	                                         ? clock_now_ns() + call->program.compile.timeout_ns
	                                         : 0);
	return exchange_await(call, warm_is_done, until_ns, take_warm_answer);
}

/*
 * It pays from a lease's second source on. It is shown none of the session's files, so it is of no
 * use where the plain compiler would find any.
 */
static bool may_ask_warm(sbx_call *call, const struct quick_way *way)
{
	struct warm_compiler *compiler = &call->sandbox->warm_compiler;
	bool was_wanted = compiler->is_wanted;

	if (way->question.size == 0 || way->question.size > FRAME_CHUNK_BYTES ||
	    call->compiling.has_inputs)
		return false;
	compiler->is_wanted = true;
	return was_wanted && !compiler->is_asked && !(compiler->job_id && compiler->ending);
}

int shortcut_compile(sbx_call *call, step_fn then)
{
	const struct shortcut *shortcut = shortcut_of(call);
	const struct cache *cache = cache_of(call);
	struct arena *arena = &call->arena;
	struct quick_way way = {.compile = call->program.compile};

	call->shortcut.then = then;
	call->shortcut.spent_ns = 0;
	if (!shortcut || !cache->ready || shortcut != call->sandbox->config->language->shortcut)
		return run_plain(call);
	shortcut->recipe(&call->shortcut.recipe, &call->submission);
	call->shortcut.entry = cache_name(cache, arena, &call->shortcut.recipe);
	if (!call->shortcut.entry)
		return run_plain(call);
	if (!cache_has(cache, call->shortcut.entry))
		return command_begin(call, FRAME_RUN, &call->program.compile, COMMAND_QUIET,
		                     have_entry_made);

	const struct cache_entry entry = {
		.inside = arena_printf(arena, CACHE_DIR "/%s", call->shortcut.entry),
		.on_host = arena_printf(arena, "%s/%s", cache->ready, call->shortcut.entry),
	};
	way.compile.argv = way.compile.env = (struct strings){0};
	strings_add_all(arena, &way.compile.env, call->program.compile.env.items);
	shortcut->plan(&way, &call->program.compile.argv, &call->submission, entry);
	if (way.compile.argv.count == 0)
		return run_plain(call);
	if (may_ask_warm(call, &way))
		return ask_warm(call, &way);
	return command_begin(call, FRAME_RUN, &way.compile, COMMAND_QUIET, check_quick);
}
