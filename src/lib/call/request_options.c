/* What can be added to a request, and which kinds take it. */
#include "lib/call/request.h"

#include "lib/config/options.h"
#include "lib/language/language.h"
#include "os/fd.h"

#include <string.h>
#include <strings.h>

enum {
	MAX_LIBRARIES = 1024,
	MAX_VARIABLES = 4096,
	MAX_VARIABLE_BYTES = (128 << 10) - 2, /* the kernel's */
	MAX_ENVIRONMENT_BYTES = 256 << 10,
	MAX_EXCLUDES = 1024,
	MAX_PATTERN_BYTES = 1024,
};

#define ACTIONS_THAT_WAIT (ACTION_TAKE_OUTPUT | ACTION_WAIT | ACTION_AWAIT_PORT)

static int check_action(const sbx_request *request, uint64_t actions, const char *what,
                        sbx_error *err)
{
	return request_is(request, actions)
	               ? 0
	               : fail(err, SBX_EINVAL, "this kind of request takes no %s", what);
}

int sbx_request_set_stdin(sbx_request *request, const void *data, size_t size, sbx_error *err)
{
	struct buffer copy = {0};

	TRY(check_action(request, ACTIONS_WITH_PAYLOAD, "stdin", err));
	buffer_add(&copy, data, size);
	if (copy.failed)
		return fail_memory(err);
	buffer_free(&request->input_copy);
	request->input_copy = copy;
	request->input = (struct bytes){copy.data, copy.size};
	request->input_fd = -1;
	return 0;
}

int sbx_request_set_stdin_fd(sbx_request *request, int fd, sbx_error *err)
{
	TRY(check_action(request, ACTIONS_WITH_PAYLOAD, "stdin", err));
	if (!fd_is_open(fd))
		return fail_errno(err, SBX_EINVAL, "use descriptor %d as stdin", fd);
	request->input = (struct bytes){0};
	request->input_fd = fd;
	return 0;
}

static int parse_timeout(struct timeout *out, const char *name, unsigned rules, const char *text,
                         sbx_error *err)
{
	const struct option option = {
		.shown.name = name, .type = OPTION_TIME, .rules = OPTION_MAY_BE_NONE | rules};
	uint64_t ns;

	TRY(option_parse(&ns, &option, text, err));
	*out = (struct timeout){true, ns || strcasecmp(text, "none") == 0 ? ns : 1};
	return 0;
}

static int set_timeout(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_timeout(&request->timeout, "timeout",
	                     request_is(request, ACTIONS_THAT_WAIT) ? OPTION_MAY_BE_ZERO : 0, value,
	                     err);
}

static int set_compile_timeout(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_timeout(&request->compile_timeout, "compile_timeout", 0, value, err);
}

static int set_extension(sbx_request *request, const char *value, sbx_error *err)
{
	request->extension = arena_text(&request->arena, value);
	return request->arena.failed ? fail_memory(err) : 0;
}

static int set_language(sbx_request *request, const char *value, sbx_error *err)
{
	return language_choose(&request->language, value, err);
}

static int set_encoding(sbx_request *request, const char *value, sbx_error *err)
{
	if (strcasecmp(value, "utf-8") != 0)
		return fail(err, SBX_EINVAL, "{encoding} can only be utf-8");
	request->is_text = true;
	return 0;
}

static int parse_switch(bool *out, const char *name, const char *value, sbx_error *err)
{
	uint64_t on;

	TRY(option_parse(&on, &(struct option){.shown.name = name, .type = OPTION_SWITCH}, value,
	                 err));
	*out = on;
	return 0;
}

static int set_watch_sleep(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_switch(&request->watch_sleep, "watch_sleep", value, err);
}

static int set_compile_only(sbx_request *request, const char *value, sbx_error *err)
{
	bool on;

	TRY(parse_switch(&on, "compile_only", value, err));
	request->building = on ? BUILD_AND_COPY : BUILD_AND_RUN;
	return 0;
}

static int set_merge_output(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_switch(&request->merge_output, "merge_output", value, err);
}

static int set_truncate(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_switch(&request->truncate, "truncate", value, err);
}

static int set_follow_links(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_switch(&request->follow_links, "follow_links", value, err);
}

static int set_directories(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_switch(&request->lists_directories, "directories", value, err);
}

static int set_beside(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_switch(&request->is_like_copy, "beside", value, err);
}

static int set_interpreter(sbx_request *request, const char *value, sbx_error *err)
{
	const struct option option = {.shown.name = "interpreter",
	                              .type = OPTION_COUNT,
	                              .rules = OPTION_MAY_BE_ZERO,
	                              .highest = MAX_INTERPRETERS - 1};
	uint64_t number;

	TRY(option_parse(&number, &option, value, err));
	request->interpreter = (uint32_t)number;
	return 0;
}

static int parse_bytes(uint64_t *out, const char *name, const char *value, sbx_error *err)
{
	const struct option option = {
		.shown.name = name, .type = OPTION_BYTES, .rules = OPTION_MAY_BE_ZERO};

	return option_parse(out, &option, value, err);
}

static int set_offset(sbx_request *request, const char *value, sbx_error *err)
{
	return parse_bytes(&request->selection.offset, "offset", value, err);
}

static int set_size(sbx_request *request, const char *value, sbx_error *err)
{
	TRY(parse_bytes(&request->selection.size, "size", value, err));
	request->selection.has_size = true;
	return 0;
}

static int set_links(sbx_request *request, const char *value, sbx_error *err)
{
	const struct option option = {
		.shown.name = "links",
		.type = OPTION_CHOICE,
		.choices = {[LINKS_ERROR] = "error", [LINKS_SKIP] = "skip", [LINKS_KEEP] = "keep"}};
	uint64_t rule;

	TRY(option_parse(&rule, &option, value, err));
	request->selection.links = (uint32_t)rule;
	return 0;
}

static int set_workdir(sbx_request *request, const char *value, sbx_error *err)
{
	TRY(request_check_path(value, err));
	request->workdir = arena_text(&request->arena, value);
	return request->arena.failed ? fail_memory(err) : 0;
}

static const struct {
	const char *name;
	uint64_t actions;
	int (*set)(sbx_request *request, const char *value, sbx_error *err);
} options[] = {
	{"timeout",
         ACTION_GRADE | ACTION_VARIABLES | ACTIONS_WITH_PAYLOAD | ACTION_INSTALL | ACTION_START |
                 ACTION_SHELL | ACTIONS_THAT_WAIT,
         set_timeout},
	{"compile_timeout", ACTIONS_WITH_SOURCE | ACTION_GRADE, set_compile_timeout},
	{"lang", ACTIONS_WITH_SOURCE | ACTION_GRADE | ACTION_INSTALL, set_language},
	{"extension", ACTIONS_WITH_SOURCE | ACTION_GRADE, set_extension},
	{"encoding", ACTIONS_WITH_SOURCE | ACTION_GRADE | ACTION_TAKE_OUTPUT, set_encoding},
	{"watch_sleep", ACTIONS_WITH_PAYLOAD, set_watch_sleep},
	{"compile_only", ACTION_RUN, set_compile_only},
	{"merge_output", ACTION_EXEC, set_merge_output},
	{"truncate", ACTION_EXEC, set_truncate},
	{"follow_links", ACTION_READ | ACTION_WRITE, set_follow_links},
	{"offset", ACTION_READ, set_offset},
	{"size", ACTION_READ, set_size},
	{"links", ACTION_COPY_OUT, set_links},
	{"directories", ACTION_LIST, set_directories},
	{"beside", ACTIONS_ON_PATHS, set_beside},
	{"interpreter", ACTION_RUN | ACTION_VARIABLES, set_interpreter},
	{"workdir", ACTION_EXEC | ACTION_START | ACTION_RUN, set_workdir},
};

int sbx_request_set(sbx_request *request, const char *option, const char *value, sbx_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(options[i].name, option) != 0)
			continue;
		TRY(check_action(request, options[i].actions, option, err));
		return options[i].set(request, value ? value : "", err);
	}
	if (request_is(request, ACTION_GRADE))
		return exam_set(request, option, value ? value : "", err);
	return fail(err, SBX_EOPTION, "a request has no option '%s'", option);
}

int sbx_request_set_compiled(sbx_request *request, const sbx_result *compiled, sbx_error *err)
{
	TRY(check_action(request, ACTION_RUN, "compiled result", err));
	request->build = compiled;
	return 0;
}

int sbx_request_set_terminal(sbx_request *request, int rows, int columns, sbx_error *err)
{
	TRY(check_action(request, ACTION_START | ACTION_RESIZE, "terminal", err));
	if (rows < 1 || rows > UINT16_MAX || columns < 1 || columns > UINT16_MAX)
		return fail(err, SBX_EINVAL, "a terminal has 1 to %d rows and columns", UINT16_MAX);
	request->terminal = (struct terminal_size){(uint32_t)rows, (uint32_t)columns};
	return 0;
}

int sbx_request_put_env(sbx_request *request, const char *name, const char *value, sbx_error *err)
{
	TRY(check_action(request, ACTION_START | ACTIONS_WITH_PAYLOAD, "env", err));
	if (!name || !*name || strchr(name, '=') || !value)
		return fail(err, SBX_EINVAL, "{env} needs a name without '=', and a value");
	size_t size = strlen(name) + strlen(value), total_bytes = size;
	for (size_t i = 0; i < request->env.count; i++)
		total_bytes += strlen(request->env.items[i]);
	if (size > MAX_VARIABLE_BYTES || total_bytes > MAX_ENVIRONMENT_BYTES ||
	    request->env.count >= MAX_VARIABLES)
		return fail(err, SBX_ELIMIT,
		            "{env} can hold %d variables, of 128 KiB each and 256 KiB in all",
		            MAX_VARIABLES);
	strings_put(&request->arena, &request->env,
	            arena_printf(&request->arena, "%s=%s", name, value));
	return request->arena.failed ? fail_memory(err) : 0;
}

int sbx_request_add_library(sbx_request *request, const char *name, sbx_error *err)
{
	TRY(check_action(request, ACTIONS_WITH_SOURCE | ACTION_INSTALL, "libraries", err));
	TRY(config_check_library(name ? name : "", err));
	if (request->libraries.count == MAX_LIBRARIES)
		return fail(err, SBX_ELIMIT, "one call can install %d libraries at most",
		            MAX_LIBRARIES);
	strings_add(&request->arena, &request->libraries, arena_text(&request->arena, name));
	return request->arena.failed ? fail_memory(err) : 0;
}

/* As git reads a line. One that kept its line break would silently match nothing. */
static const char *trim_pattern(struct arena *arena, const char *line)
{
	line += byte_order_mark_size(bytes_of_text(line));
	size_t size = strlen(line);

	while (size > 0 && strchr(" \r\n", line[size - 1]) && (size == 1 || line[size - 2] != '\\'))
		size--;
	return arena_copy(arena, line, size);
}

int sbx_request_add_exclude(sbx_request *request, const char *pattern, sbx_error *err)
{
	struct strings *excludes = &request->selection.excludes;

	TRY(check_action(request, ACTIONS_COPY | ACTION_LIST, "exclude", err));
	pattern = trim_pattern(&request->arena, pattern ? pattern : "");
	if (request->arena.failed)
		return fail_memory(err);
	if (strstr(pattern, "[:") && strstr(pattern, ":]"))
		return fail(err, SBX_EINVAL,
		            "{exclude} has no named classes; write a set, such as [0-9]");
	if (!pattern[strspn(pattern, "/.")] || pattern[0] == '!')
		return fail(err, SBX_EINVAL,
		            "a pattern in {exclude} needs a name, and cannot begin with '!'");
	if (excludes->count == MAX_EXCLUDES || strlen(pattern) > MAX_PATTERN_BYTES)
		return fail(err, SBX_ELIMIT, "{exclude} can hold %d patterns of %d bytes",
		            MAX_EXCLUDES, MAX_PATTERN_BYTES);
	strings_add(&request->arena, excludes, pattern);
	return request->arena.failed ? fail_memory(err) : 0;
}

void sbx_request_set_output(sbx_request *request, sbx_output_fn callback, void *context)
{
	request->on_output = callback;
	request->context = context;
}
