/* Making requests, and the limits on what they hold. */
#include "lib/call/request.h"

#include "lib/call/process.h"
#include "os/files.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_SOURCE_BYTES = 16 << 20,
	MAX_ARGUMENT_BYTES = (128 << 10) - 1, /* the kernel's */
	MAX_ARGUMENTS_BYTES = 3 << 19, /* the kernel's usual 2 MiB, less room for variables */
	MAX_PATH_BYTES = 4096,
	MAX_NAME_BYTES = 1024,
};

static struct bytes keep(struct arena *arena, const void *data, size_t size)
{
	const char *copy = arena_copy(arena, data, size);

	return (struct bytes){copy, arena->failed ? 0 : size};
}

int request_publish(sbx_request **out, sbx_request *draft, sbx_error *err)
{
	sbx_request *request = draft->arena.failed ? NULL : malloc(sizeof(*request));

	if (!request) {
		arena_free(&draft->arena);
		return fail_memory(err);
	}
	*request = *draft;
	request->input_fd = -1;
	if (request->process)
		process_retain(request->process);
	*out = request;
	return 0;
}

static int new_source(sbx_request **out, enum action action, const char *code, size_t size,
                      sbx_error *err)
{
	sbx_request draft = {.action = action};

	if (size > MAX_SOURCE_BYTES)
		return fail(err, SBX_ELIMIT,
		            "source code can be 16 MiB at most; copy larger data in as a file");
	draft.data = keep(&draft.arena, code, size);
	return request_publish(out, &draft, err);
}

int sbx_request_new_run(sbx_request **out, const char *code, size_t size, sbx_error *err)
{
	return new_source(out, ACTION_RUN, code, size, err);
}

int sbx_request_new_case(sbx_request **out, const char *code, size_t size, sbx_error *err)
{
	return new_source(out, ACTION_CASE, code, size, err);
}

static int check_arguments(const char *const *argv, sbx_error *err)
{
	size_t total_bytes = 0;

	for (size_t i = 0; argv && argv[i]; i++) {
		total_bytes += strlen(argv[i]) + 1 + sizeof(char *);
		if (strlen(argv[i]) > MAX_ARGUMENT_BYTES || total_bytes > MAX_ARGUMENTS_BYTES)
			return fail(err, SBX_ELIMIT,
			            "a command can have 128 KiB in one argument and 1.5 MiB in "
			            "all; pass more as a file or on stdin");
	}
	return 0;
}

static struct strings keep_arguments(struct arena *arena, const char *const *argv)
{
	struct strings kept = {0};

	for (size_t i = 0; argv && argv[i]; i++)
		strings_add(arena, &kept, arena_text(arena, argv[i]));
	return kept;
}

int sbx_request_set_arguments(sbx_request *request, const char *const *arguments, sbx_error *err)
{
	if (!request_is(request, ACTIONS_WITH_SOURCE))
		return fail(err, SBX_EINVAL, "this kind of request takes no arguments");
	TRY(check_arguments(arguments, err));
	request->argv = keep_arguments(&request->arena, arguments);
	return request->arena.failed ? fail_memory(err) : 0;
}

static int new_command(sbx_request **out, enum action action, const char *const *argv,
                       sbx_error *err)
{
	sbx_request draft = {.action = action};

	if (!argv || !argv[0] || !*argv[0])
		return fail(err, SBX_EEMPTY, "the command is empty");
	TRY(check_arguments(argv, err));
	draft.argv = keep_arguments(&draft.arena, argv);
	return request_publish(out, &draft, err);
}

static int new_line(sbx_request **out, enum action action, const char *line, sbx_error *err)
{
	if (!line || !line[strspn(line, " \t\r\n")])
		return fail(err, SBX_EEMPTY, "the command is empty");
	return new_command(out, action, (const char *const[]){"/bin/sh", "-c", "--", line, NULL},
	                   err);
}

int sbx_request_new_exec(sbx_request **out, const char *const *argv, sbx_error *err)
{
	return new_command(out, ACTION_EXEC, argv, err);
}

int sbx_request_new_shell(sbx_request **out, const char *command, sbx_error *err)
{
	return new_line(out, ACTION_EXEC, command, err);
}

int sbx_request_new_start(sbx_request **out, const char *const *argv, sbx_error *err)
{
	return new_command(out, ACTION_START, argv, err);
}

int sbx_request_new_start_shell(sbx_request **out, const char *command, sbx_error *err)
{
	return new_line(out, ACTION_START, command, err);
}

int sbx_request_new_install(sbx_request **out, sbx_error *err)
{
	return request_publish(out, &(sbx_request){.action = ACTION_INSTALL}, err);
}

/* Only the interpreter knows all that makes an identifier. */
static int new_for_variable(sbx_request **out, enum cell_task task, const char *name,
                            struct bytes value, sbx_error *err)
{
	sbx_request draft = {.action = ACTION_VARIABLES, .cell_task = task};
	bool is_fit = name && *name && strlen(name) <= MAX_NAME_BYTES;

	for (const char *at = name; is_fit && *at; at++)
		is_fit = (unsigned char)*at >= ' ';
	if (!is_fit)
		return fail(err, SBX_EINVAL,
		            "a name for a Python variable is an identifier of at most %d bytes",
		            MAX_NAME_BYTES);
	draft.variable = arena_text(&draft.arena, name);
	draft.data = keep(&draft.arena, value.data, value.size);
	return request_publish(out, &draft, err);
}

int sbx_request_new_get_variable(sbx_request **out, const char *name, sbx_error *err)
{
	return new_for_variable(out, CELL_GET, name, (struct bytes){0}, err);
}

int sbx_request_new_set_variable(sbx_request **out, const char *name, const char *json,
                                 sbx_error *err)
{
	return new_for_variable(out, CELL_SET, name, bytes_of_text(json ? json : ""), err);
}

int sbx_request_new_restart(sbx_request **out, sbx_error *err)
{
	return request_publish(
		out, &(sbx_request){.action = ACTION_VARIABLES, .cell_task = CELL_RESTART}, err);
}

int sbx_request_new_open(sbx_request **out, sbx_error *err)
{
	return request_publish(out, &(sbx_request){.action = ACTION_OPEN}, err);
}

int sbx_request_new_close(sbx_request **out, sbx_error *err)
{
	return request_publish(out, &(sbx_request){.action = ACTION_CLOSE}, err);
}

int request_check_path(const char *path, sbx_error *err)
{
	if (!path || !*path)
		return fail(err, SBX_EINVAL, "a path cannot be empty");
	if (strlen(path) >= MAX_PATH_BYTES)
		return fail(err, SBX_EINVAL, "a path must be shorter than %d bytes",
		            MAX_PATH_BYTES);
	return 0;
}

static int new_transfer(sbx_request **out, enum action action, const char *sandbox_path,
                        const char *host_path, struct bytes data, sbx_error *err)
{
	sbx_request draft = {.action = action};

	TRY(request_check_path(sandbox_path, err));
	if (action == ACTION_COPY_IN || action == ACTION_COPY_OUT) {
		TRY(request_check_path(host_path, err));
		draft.host_path = path_with_slashes(&draft.arena, host_path);
	}
	draft.sandbox_path = arena_text(&draft.arena, sandbox_path);
	draft.data = keep(&draft.arena, data.data, data.size);
	draft.input = draft.data; /* a write that follows links feeds it to a process */
	return request_publish(out, &draft, err);
}

int sbx_request_new_copy_in(sbx_request **out, const char *host_path, const char *sandbox_path,
                            sbx_error *err)
{
	return new_transfer(out, ACTION_COPY_IN, sandbox_path, host_path, (struct bytes){0}, err);
}

int sbx_request_new_copy_out(sbx_request **out, const char *sandbox_path, const char *host_path,
                             sbx_error *err)
{
	return new_transfer(out, ACTION_COPY_OUT, sandbox_path, host_path, (struct bytes){0}, err);
}

int sbx_request_new_write(sbx_request **out, const char *sandbox_path, const void *data,
                          size_t size, sbx_error *err)
{
	return new_transfer(out, ACTION_WRITE, sandbox_path, NULL, (struct bytes){data, size}, err);
}

int sbx_request_new_read(sbx_request **out, const char *sandbox_path, sbx_error *err)
{
	return new_transfer(out, ACTION_READ, sandbox_path, NULL, (struct bytes){0}, err);
}

int sbx_request_new_list(sbx_request **out, const char *sandbox_path, sbx_error *err)
{
	return new_transfer(out, ACTION_LIST, sandbox_path, NULL, (struct bytes){0}, err);
}

int sbx_request_new_stat(sbx_request **out, const char *sandbox_path, sbx_error *err)
{
	return new_transfer(out, ACTION_STAT, sandbox_path, NULL, (struct bytes){0}, err);
}

static int new_change(sbx_request **out, enum change_kind kind, const char *path,
                      const char *new_path, sbx_error *err)
{
	sbx_request draft = {.action = ACTION_CHANGE, .change = kind};

	TRY(request_check_path(path, err));
	TRY(request_check_path(new_path, err));
	draft.sandbox_path = arena_text(&draft.arena, path);
	draft.new_path = arena_text(&draft.arena, new_path);
	return request_publish(out, &draft, err);
}

int sbx_request_new_make_dir(sbx_request **out, const char *sandbox_path, sbx_error *err)
{
	return new_change(out, CHANGE_MAKE_DIRECTORY, sandbox_path, sandbox_path, err);
}

int sbx_request_new_rename(sbx_request **out, const char *sandbox_path, const char *new_path,
                           sbx_error *err)
{
	return new_change(out, CHANGE_RENAME, sandbox_path, new_path, err);
}

int sbx_request_new_remove(sbx_request **out, const char *sandbox_path, bool recursive,
                           sbx_error *err)
{
	return new_change(out, recursive ? CHANGE_REMOVE_TREE : CHANGE_REMOVE, sandbox_path,
	                  sandbox_path, err);
}

void sbx_request_free(sbx_request *request)
{
	if (!request)
		return;
	arena_free(&request->arena);
	buffer_free(&request->input_copy);
	sbx_process_free(request->process);
	sbx_snapshot_free(request->snapshot);
	sbx_config_free(request->network);
	free(request);
}
