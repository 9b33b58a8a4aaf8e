/* From how a solution or a judge ended to a verdict. */
#include "lib/grade/verdict.h"

#include "base/quantity.h"

#include <string.h>

enum {
	QUOTED_BYTES = 1000
};

enum testlib_status {
	TESTLIB_OK = 0,
	TESTLIB_WRONG_ANSWER = 1,
	TESTLIB_PRESENTATION_ERROR = 2,
	TESTLIB_DIRT = 4,
	TESTLIB_POINTS = 7,
	TESTLIB_UNEXPECTED_EOF = 8,
};

void mark_free(struct mark *mark)
{
	buffer_free(&mark->message);
	sbx_result_free(mark->result);
	*mark = (struct mark){0};
}

const char *verdict_word(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_SKIPPED] = "skipped",
		[VERDICT_ACCEPTED] = "accepted",
		[VERDICT_WRONG_ANSWER] = "wrong_answer",
		[VERDICT_TIME_LIMIT] = "time_limit",
		[VERDICT_MEMORY_LIMIT] = "memory_limit",
		[VERDICT_OUTPUT_LIMIT] = "output_limit",
		[VERDICT_RUNTIME_ERROR] = "runtime_error",
		[VERDICT_COMPILE_ERROR] = "compile_error",
		[VERDICT_JUDGE_ERROR] = "judge_error",
	};

	return names[verdict];
}

/* A limit on each process shows only in the program's last words, which the hint has read. */
static bool ran_out_of_memory(const sbx_result *result)
{
	const char *option = sbx_result_hint_option(NULL, result, 0);

	return !result_succeeded(result) && option &&
	       (strstr(option, "memory") || strcmp(option, "data_limit_bytes") == 0);
}

enum verdict verdict_of_limit(const sbx_result *result)
{
	switch (sbx_result_termination(result)) {
	case SBX_TERMINATION_TIMEOUT:
	case SBX_TERMINATION_CPU_LIMIT:
		return VERDICT_TIME_LIMIT;
	case SBX_TERMINATION_MEMORY_LIMIT:
		return VERDICT_MEMORY_LIMIT;
	case SBX_TERMINATION_OUTPUT_LIMIT:
		return VERDICT_OUTPUT_LIMIT;
	case SBX_TERMINATION_COMPILE_ERROR:
		return VERDICT_COMPILE_ERROR;
	default:
		return ran_out_of_memory(result) ? VERDICT_MEMORY_LIMIT : VERDICT_ACCEPTED;
	}
}

/* A compiler says what matters first, and a program last. */
static void quote(struct buffer *message, const sbx_result *result)
{
	const struct buffer *said = result->errors.size > 0 ? &result->errors : &result->out;
	bool is_compiler = sbx_result_termination(result) == SBX_TERMINATION_COMPILE_ERROR;
	const char *text =
		is_compiler ? buffer_text(said) : buffer_tail(&result->errors, QUOTED_BYTES);
	size_t size = strlen(text) < QUOTED_BYTES ? strlen(text) : QUOTED_BYTES;

	while (size > 0 && strchr(" \t\r\n", text[size - 1]))
		size--;
	if (size > 0)
		buffer_printf(message, "%s%.*s", message->size ? "\n" : "", (int)size, text);
}

static void describe_end(struct buffer *message, const char *who, const sbx_result *result)
{
	sbx_termination termination = sbx_result_termination(result);

	if (termination == SBX_TERMINATION_COMPILE_ERROR)
		buffer_printf(message, "The %s does not compile", who);
	else if (termination == SBX_TERMINATION_CANCELLED)
		buffer_printf(message, "The %s did not end after the solution had", who);
	else if (termination == SBX_TERMINATION_SIGNAL)
		buffer_printf(message, "The %s was killed by signal %u", who,
		              result->outcome.signal_number);
	else if (termination == SBX_TERMINATION_EXITED)
		buffer_printf(message, "The %s exited with %u", who, result->outcome.exit_code);
	else
		buffer_printf(message, "The %s ran into its %s", who,
		              verdict_word(verdict_of_limit(result)));
	quote(message, result);
}

/* A case can pass its limit and end before the init next looks. */
static void apply_cpu_limit(sbx_result *result, uint64_t limit_ns)
{
	struct outcome *outcome = &result->outcome;
	bool is_over = outcome->termination == SBX_TERMINATION_CPU_LIMIT ||
	               (outcome->measured && outcome->cpu_ns >= limit_ns);

	if (!limit_ns || !is_over)
		return;
	outcome->termination = SBX_TERMINATION_CPU_LIMIT;
	result->hint = NULL;
	result_add_hint(result,
	                "The command reached its CPU time limit of %s; {cpu_time_limit} raises it.",
	                quantity_ns_text(&result->arena, limit_ns));
}

void verdict_of_solution(struct mark *mark, uint64_t cpu_limit_ns)
{
	sbx_result *result = mark->result;

	apply_cpu_limit(result, cpu_limit_ns);
	enum verdict verdict = verdict_of_limit(result);
	if (verdict == VERDICT_ACCEPTED && !result_succeeded(result))
		verdict = VERDICT_RUNTIME_ERROR;
	mark->verdict = verdict;
	buffer_truncate(&mark->message, 0);
	if (verdict == VERDICT_RUNTIME_ERROR || verdict == VERDICT_COMPILE_ERROR)
		describe_end(&mark->message, "solution", result);
	else if (verdict != VERDICT_ACCEPTED && result->hint)
		buffer_add_text(&mark->message, result->hint->message);
}

void verdict_of_broken_judge(struct mark *mark, const char *role, const sbx_result *judged)
{
	mark->verdict = VERDICT_JUDGE_ERROR;
	buffer_truncate(&mark->message, 0);
	describe_end(&mark->message, role, judged);
}

static bool has_line_starting(const sbx_result *result, const char *start)
{
	const struct buffer *text = &result->errors;
	size_t size = strlen(start);

	for (size_t at = 0; at + size <= text->size; at++)
		if ((at == 0 || text->data[at - 1] == '\n') &&
		    memcmp(text->data + at, start, size) == 0)
			return true;
	return false;
}

static bool contains(const struct buffer *text, const char *part)
{
	return memmem(buffer_text(text), text->size, part, strlen(part)) != NULL;
}

/*
 * A runtime that meets an uncaught exception exits with 1 or 2, which are verdicts too. A judge may
 * also quote the solution, spaced anew, so a report whose word the solution printed proves nothing.
 */
static bool has_crashed(const sbx_result *judged, const sbx_result *solution)
{
	static const struct {
		const char *line_start, *word;
	} reports[] = {
		{"Traceback (most recent call last):", "Traceback"},
		{"Exception in thread \"", "Exception"},
		{"goroutine ", "goroutine"},
		{"Node.js v", "Node.js"},
		{"Execution halted", "halted"},
		{"stack traceback:", "traceback:"},
		/* Ruby and bash begin their reports with the script's path. */
		{"", "/" STAGED_STEM ".rb:"},
		{"", "/" STAGED_STEM ".sh:"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(reports); i++)
		if (has_line_starting(judged, reports[i].line_start) &&
		    contains(&judged->errors, reports[i].word) &&
		    !contains(&solution->out, reports[i].word))
			return true;
	return false;
}

static enum verdict verdict_of_status(const sbx_result *judged, const sbx_result *solution)
{
	if (sbx_result_termination(judged) != SBX_TERMINATION_EXITED)
		return VERDICT_JUDGE_ERROR;
	/* With this, testlib's exit code is the score. */
	if (strncmp(buffer_text(&judged->errors), "partially correct", 17) == 0)
		return VERDICT_WRONG_ANSWER;
	switch (judged->outcome.exit_code) {
	case TESTLIB_OK:
		return VERDICT_ACCEPTED;
	case TESTLIB_WRONG_ANSWER:
	case TESTLIB_PRESENTATION_ERROR:
		/* Python's input() raises that when the solution has nothing more to say. */
		return has_crashed(judged, solution) &&
		                       !has_line_starting(judged, "EOFError: EOF when reading")
		               ? VERDICT_JUDGE_ERROR
		               : VERDICT_WRONG_ANSWER;
	case TESTLIB_DIRT:
	case TESTLIB_UNEXPECTED_EOF:
		return VERDICT_WRONG_ANSWER;
	default:
		return VERDICT_JUDGE_ERROR;
	}
}

void verdict_of_judge(struct mark *mark, const char *role, const sbx_result *judged,
                      const sbx_result *solution)
{
	enum verdict verdict = verdict_of_status(judged, solution);

	if (verdict == VERDICT_JUDGE_ERROR) {
		verdict_of_broken_judge(mark, role, judged);
		if (judged->outcome.exit_code == TESTLIB_POINTS)
			buffer_add_text(&mark->message,
			                "\nA case passes or fails, and has no points");
		return;
	}
	mark->verdict = verdict;
	buffer_truncate(&mark->message, 0);
	quote(&mark->message, judged);
}
