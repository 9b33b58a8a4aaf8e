/* Reading SOURCE[:DESTINATION] and making the copies. */
#include "cli/copy.h"

#include "cli/drive.h"
#include "cli/handles.h"
#include "cli/interrupt.h"

#include <string.h>
#include <unistd.h>

static const char *const flag_names[] = {[COPY_IN] = "copy-in", [COPY_OUT] = "copy-out"};

static const char *last_name(struct arena *arena, const char *path)
{
	size_t end = strlen(path);

	while (end > 0 && path[end - 1] == '/')
		end--;
	size_t start = end;
	while (start > 0 && path[start - 1] != '/')
		start--;
	return arena_copy(arena, path + start, end - start);
}

static int new_copy(sbx_request **out, enum copy_direction direction, const char *text,
                    bool into_directory, sbx_error *err)
{
	AUTO_ARENA arena = {0};
	bool is_a_file = direction == COPY_IN && access(text, F_OK) == 0;
	const char *colon = is_a_file ? NULL : strrchr(text, ':');
	const char *source = colon ? arena_copy(&arena, text, (size_t)(colon - text)) : text;
	const char *destination = colon ? colon + 1 : "";

	if (into_directory && *destination)
		destination = arena_printf(&arena, "%s/", destination);
	if (!*destination || destination[strlen(destination) - 1] == '/')
		destination = arena_printf(&arena, "%s%s", destination, last_name(&arena, source));
	if (arena.failed)
		return fail_memory(err);
	if (!*source)
		return fail(err, SBX_EINVAL, "--%s takes SOURCE[:DEST], not '%s'",
		            flag_names[direction], text);
	if (direction == COPY_OUT)
		return sbx_request_new_copy_out(out, source, destination, err);
	if (access(source, R_OK) < 0)
		return fail_errno(err, SBX_EIO, "--copy-in '%s'", source);
	return sbx_request_new_copy_in(out, source, destination, err);
}

static bool is_copy(const struct setting *setting, enum copy_direction direction)
{
	return strcmp(setting->flag->name, flag_names[direction]) == 0;
}

int copies_check(const struct arguments *args, sbx_error *err)
{
	for (size_t i = 0; i < args->setting_count; i++) {
		const struct setting *setting = &args->settings[i];
		enum copy_direction direction = is_copy(setting, COPY_IN) ? COPY_IN : COPY_OUT;
		AUTO_REQUEST request = NULL;

		if (is_copy(setting, direction))
			TRY(new_copy(&request, direction, setting->value, false, err));
	}
	return 0;
}

static int try_copy(sbx_session *session, enum copy_direction direction, const char *text,
                    bool into_directory, sbx_error *err)
{
	AUTO_REQUEST request = NULL;

	TRY(new_copy(&request, direction, text, into_directory, err));
	return drive_call(NULL, session, request, stop_on_interrupt(), -1, err);
}

/* As with cp, a file goes into a destination that turns out to be a directory. */
static int make_copy(sbx_session *session, enum copy_direction direction, const char *text,
                     sbx_error *err)
{
	int code = try_copy(session, direction, text, false, err);

	return code < 0 && err->os_errno == EISDIR ? try_copy(session, direction, text, true, err)
	                                           : code;
}

int copies_make(sbx_session *session, const struct arguments *args, enum copy_direction direction,
                sbx_error *err)
{
	int code = 0;

	for (size_t i = 0; i < args->setting_count && !interrupt_signal(); i++) {
		sbx_error problem;

		if (!is_copy(&args->settings[i], direction) ||
		    make_copy(session, direction, args->settings[i].value, &problem) == 0)
			continue;
		if (code < 0)
			error_append(err, "; %s", problem.message);
		else
			code = error_copy(err, &problem);
		if (direction == COPY_IN)
			break;
	}
	return code;
}
