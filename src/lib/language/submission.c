/* Staging a source, and looking into it. */
#include "lib/language/language.h"
#include "lib/language/syntax.h"

#include <string.h>

const char *const submission_any_file[] = {"", NULL};

void submission_stage(struct command *command, const struct submission *submission,
                      const char *extension)
{
	command->source = syntax_without_bom(submission->source);
	command->source_path = arena_printf(submission->arena, "%s/" STAGED_STEM ".%s",
	                                    submission->plan->volumes[VOLUME_WORK], extension);
	strings_add(submission->arena, &command->argv, command->source_path);
}

void submission_interpret(struct command *command, const struct submission *submission,
                          const char *extension)
{
	const struct runtime *runtime = submission->runtime;

	strings_add(submission->arena, &command->argv, runtime->executable);
	strings_add_all(submission->arena, &command->argv, runtime->arguments.items);
	submission_stage(command, submission, extension);
}

const char *submission_variable(const struct submission *submission, const char *name)
{
	const char *given = strings_get(submission->env, name);

	return given ? given : plan_variable(submission->plan, name);
}

bool submission_has(const struct submission *submission, const char *text)
{
	const struct bytes source = submission->source;

	return source.size && memmem(source.data, source.size, text, strlen(text));
}

bool submission_sets_any(const struct submission *submission, const char *const *starts)
{
	const struct strings *env = &submission->plan->wishes.env;

	for (; *starts; starts++)
		for (size_t i = 0; i < env->count; i++)
			if (strncmp(env->items[i], *starts, strlen(*starts)) == 0)
				return true;
	return false;
}
