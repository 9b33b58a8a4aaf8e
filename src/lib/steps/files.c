/* The steps that move files: copies, reading, writing and listing. */
#include "lib/steps/steps.h"

#include "base/quantity.h"
#include "os/fd.h"
#include "os/files.h"

#include <string.h>

enum {
	MAX_LISTING_BYTES = 128 << 20,
	LISTED_ENTRY_BYTES = 128
};

static bool starts_at_home(const char *path)
{
	return path[0] == '~' && (path[1] == '/' || path[1] == '\0');
}

int files_resolve(const char **out, sbx_call *call, const char *given)
{
	const struct sandbox *sandbox = call->sandbox;
	const char *home = plan_variable(&sandbox->plan, "HOME");
	bool on_windows = sandbox->config->backend->scope & SCOPE_MXC;
	const char *path = on_windows ? path_with_slashes(&call->arena, given) : given;

	if (on_windows && path_is_windows_absolute(given))
		return fail(&call->error, SBX_EINVAL,
		            "'%s' is a path of Windows; give it relative to the workspace", given);
	if (starts_at_home(path)) {
		if (!home || home[0] != '/')
			return fail(&call->error, SBX_EINVAL,
			            "'%s' needs an absolute path as HOME; set that in {env_vars}",
			            given);
		path = arena_printf(&call->arena, "%s%s", home, path + 1);
	}
	*out = path_normalize(&call->arena, sandbox->plan.volumes[VOLUME_WORK], path);
	return call->arena.failed ? fail_memory(&call->error) : 0;
}

static int locate_path(const char **out, sbx_call *call, const char *given)
{
	const char *const *volumes = call->sandbox->plan.volumes;

	TRY(files_resolve(out, call, given));
	if (plan_has_image(&call->sandbox->plan) || path_below(volumes[VOLUME_WORK], *out) ||
	    path_below(volumes[VOLUME_TMP], *out) || path_below(volumes[VOLUME_HOME], *out))
		return 0;
	return fail(&call->error, SBX_EPOLICY,
	            "'%s' is outside the workspace (%s), /tmp and the sandbox's own home (%s)",
	            given, volumes[VOLUME_WORK], volumes[VOLUME_HOME]);
}

/* With follow_links a confined process opens the file, so the path can be any that it sees. */
static int locate(const char **out, sbx_call *call)
{
	if (call->request->follow_links)
		return files_resolve(out, call, call->request->sandbox_path);
	return locate_path(out, call, call->request->sandbox_path);
}

/* The caller named this path, so a link at its end is followed; one further down never is. */
static struct site host_site(sbx_call *call)
{
	const char *given = call->request->host_path;
	/* A file's name stays as it was spelled, so that the receiver can check it. */
	const char *path = path_is_directory(given) || path_is_link(given)
	                           ? path_resolve(&call->arena, given)
	                           : NULL;
	size_t size = strlen(given);

	while (size > 1 && given[size - 1] == '/')
		size--;
	return (struct site){
		.root_fd = AT_FDCWD,
		.path = path ? path : arena_copy(&call->arena, given, size),
		.shown = given,
		.on_host = true,
		.selection = call->request->selection,
	};
}

/* "dir/" reads as "into dir", but would make a file of that name. */
static int check_file_destination(sbx_call *call, const char *path)
{
	if (path[strlen(path) - 1] != '/')
		return 0;
	return fail(
		&call->error, SBX_EINVAL,
		"'%s' ends in a slash, but a file's destination is its exact path; add its name",
		path);
}

static int begin(sbx_call *call, const struct exchange_kind *kind, enum frame_type type,
                 struct transfer transfer, step_fn then)
{
	if (call->arena.failed) {
		if (kind->end)
			kind->end(call);
		return fail_memory(&call->error);
	}
	exchange_begin(call, kind, type, codec_transfer, &transfer, then);
	return 0;
}

static int feed_tree(sbx_call *call)
{
	struct exchange *exchange = &call->exchange;

	if (exchange->put.sent)
		return 0;
	int more = sender_pump(&exchange->put.sender, &call->sandbox->channel, exchange->id,
	                       &call->error);
	exchange->put.sent = more == 0;
	return more;
}

int files_take_receipt(sbx_call *call, const struct frame *frame)
{
	return frame->type == FRAME_DONE && call->exchange.put.sent ? 1 : exchange_unexpected(call);
}

static void end_put(sbx_call *call)
{
	sender_end(&call->exchange.put.sender);
}

static const struct exchange_kind putting = {
	.take = files_take_receipt, .feed = feed_tree, .end = end_put};

int step_copy_in(sbx_call *call)
{
	const struct site site = host_site(call);
	const char *path;

	TRY(locate(&path, call));
	if (path_exists(site.path) && !path_is_directory(site.path))
		TRY(check_file_destination(call, call->request->sandbox_path));
	if (sender_begin(&call->exchange.put.sender, &site, TRANSFER_TREE, &call->error) < 0) {
		end_put(call);
		return call->error.code;
	}
	return begin(call, &putting, FRAME_PUT, (struct transfer){path, TRANSFER_TREE}, NULL);
}

static int report_stored(sbx_call *call)
{
	const sbx_termination termination = call->result->outcome.termination;

	if (termination == SBX_TERMINATION_EXITED)
		return call_clear_result(call);
	return fail(&call->error,
	            termination == SBX_TERMINATION_CANCELLED ? SBX_ECANCELLED : SBX_ELIMIT,
	            "write '%s': it was stopped before its end (%s)", call->request->sandbox_path,
	            sbx_termination_name(termination));
}

static int store(sbx_call *call, const char *path)
{
	struct command command;

	TRY(command_of_request(&command, call));
	command.stores = true;
	command.cwd = "/";
	strings_add(&call->arena, &command.argv, path);
	return command_begin(call, FRAME_RUN, &command, COMMAND_WITH_INPUT, report_stored);
}

int step_write(sbx_call *call)
{
	const char *path;

	TRY(locate(&path, call));
	TRY(check_file_destination(call, call->request->sandbox_path));
	if (call->request->follow_links)
		return store(call, path);
	sender_begin_memory(&call->exchange.put.sender, call->request->data);
	return begin(call, &putting, FRAME_PUT, (struct transfer){path, TRANSFER_FILE}, NULL);
}

static int take_tree(sbx_call *call, const struct frame *frame)
{
	struct receiver *receiver = &call->exchange.receiver;

	TRY(receiver_take(receiver, frame, &call->error));
	if (receiver->entries == 1 && receiver->temporary_name)
		TRY(check_file_destination(call, call->request->host_path));
	exchange_prolong(call);
	return frame->type == FRAME_DONE;
}

static void end_get(sbx_call *call)
{
	receiver_end(&call->exchange.receiver);
}

/* Expanding it would let a name that the payload chose, taken from a listing, reach that home. */
static int check_host_destination(sbx_call *call, const char *path)
{
	if (!starts_at_home(path))
		return 0;
	return fail(&call->error, SBX_EINVAL,
	            "'%s': ~ is not expanded in a host path; give the full path, or start it with "
	            "./ for a directory of that name",
	            path);
}

int step_copy_out(sbx_call *call)
{
	static const struct exchange_kind getting = {.take = take_tree, .end = end_get};
	const struct site site = host_site(call);
	const char *path;

	TRY(locate(&path, call));
	TRY(check_host_destination(call, call->request->host_path));
	receiver_begin(&call->exchange.receiver, &site);
	return begin(call, &getting, FRAME_GET,
	             (struct transfer){path, TRANSFER_TREE, site.selection}, NULL);
}

static void pad(struct buffer *data, size_t size)
{
	size_t gap = size - data->size;
	char *room = buffer_reserve(data, gap);

	if (room) {
		memset(room, 0, gap);
		buffer_commit(data, gap);
	}
}

static int take_size(sbx_call *call, const struct frame *frame)
{
	uint64_t limit_bytes = call->scheduler->config->max_artifact_bytes;
	struct entry entry = {0};

	TRY(message_read(&entry, codec_entry, frame->body, &call->arena, &call->error));
	if (entry.size > limit_bytes)
		return fail(&call->error, SBX_ELIMIT,
		            "'%s' is larger than {max_artifact_bytes} (%s); raise that, read a "
		            "part with {size}, "
		            "or copy the file out",
		            call->exchange.read.shown,
		            quantity_bytes_text(&call->arena, limit_bytes));
	call->exchange.read.size = entry.size;
	call->exchange.read.announced = true;
	return 0;
}

static int take_content(sbx_call *call, const struct frame *frame)
{
	struct buffer *content = &call->result->data;
	uint64_t size = call->exchange.read.size;
	struct bytes data;
	uint64_t offset;

	if (!call->exchange.read.announced)
		return frame->type == FRAME_ENTRY ? take_size(call, frame)
		                                  : exchange_unexpected(call);
	if (frame->type == FRAME_DONE) {
		pad(content, size);
		return 1;
	}
	if (frame->type != FRAME_DATA)
		return exchange_unexpected(call);
	TRY(transfer_read_data(&offset, &data, frame, content->size, size, &call->error));
	pad(content, offset);
	buffer_add(content, data.data, data.size);
	exchange_prolong(call);
	return content->failed ? fail_memory(&call->error) : 0;
}

int files_read(sbx_call *call, const char *path, step_fn then)
{
	static const struct exchange_kind reading = {.take = take_content};

	buffer_truncate(&call->result->data, 0);
	call->exchange.read.shown = path;
	call->exchange.read.announced = false;
	return begin(call, &reading, call->request->follow_links ? FRAME_FETCH : FRAME_GET,
	             (struct transfer){path, TRANSFER_FILE, call->request->selection}, then);
}

int step_read(sbx_call *call)
{
	const char *path;

	TRY(locate(&path, call));
	return files_read(call, path, NULL);
}

static int take_listed(sbx_call *call, const struct frame *frame)
{
	if (frame->type != FRAME_ENTRY)
		return frame->type == FRAME_DONE ? 1 : exchange_unexpected(call);
	call->exchange.listed_bytes += frame->body.size + LISTED_ENTRY_BYTES;
	if (call->exchange.listed_bytes > MAX_LISTING_BYTES)
		return fail(&call->error, SBX_ELIMIT,
		            "a listing can take 128 MiB, which is about 500,000 files");
	struct entry *entry = ARENA_PUSH(&call->arena, call->entries, call->entry_count);
	if (!entry)
		return fail_memory(&call->error);
	return message_read(entry, codec_entry, frame->body, &call->arena, &call->error);
}

static int list(sbx_call *call, struct transfer transfer, step_fn then)
{
	static const struct exchange_kind listing = {.take = take_listed};

	call->entries = NULL;
	call->entry_count = call->exchange.listed_bytes = 0;
	return begin(call, &listing, FRAME_GET, transfer, then);
}

int files_survey(sbx_call *call, const char *path, step_fn then)
{
	return list(call, (struct transfer){path, TRANSFER_SURVEY}, then);
}

static int report_listing(sbx_call *call)
{
	sbx_result *result = call->result;
	const char *top;

	TRY(locate(&top, call));
	for (size_t i = 0; i < call->entry_count; i++) {
		const struct entry *entry = &call->entries[i];
		const char *path = *entry->path ? entry->path : path_name(top);

		if (entry->kind != FILE_DIRECTORY ||
		    (call->request->lists_directories && *entry->path))
			strings_add(&result->arena, &result->files,
			            arena_text(&result->arena, path));
	}
	strings_sort(&result->files);
	return 0;
}

int step_list(sbx_call *call)
{
	const char *path;

	TRY(locate(&path, call));
	return list(call, (struct transfer){path, TRANSFER_LISTING, call->request->selection},
	            report_listing);
}

static int report_stat(sbx_call *call)
{
	static const char *const kinds[] = {[FILE_PLAIN] = "file",
	                                    [FILE_PROGRAM] = "file",
	                                    [FILE_LINK] = "link",
	                                    [FILE_DIRECTORY] = "directory",
	                                    [FILE_SPECIAL] = "other"};
	const struct entry *entry = call->entries;

	if (call->entry_count != 1)
		return exchange_unexpected(call);
	call->result->stat = (sbx_stat){
		.kind = kinds[entry->kind],
		.size = entry->size,
		.mode = entry->permissions,
		.modified = (double)(int64_t)entry->modified_ns / 1e9,
		.target = entry->kind == FILE_LINK ? arena_text(&call->result->arena, entry->link)
	                                           : NULL,
	};
	return 0;
}

int step_stat(sbx_call *call)
{
	const char *path;

	TRY(locate(&path, call));
	return list(call, (struct transfer){path, TRANSFER_TOP}, report_stat);
}

int step_change(sbx_call *call)
{
	struct change change = {.kind = call->request->change};

	TRY(locate(&change.path, call));
	TRY(locate_path(&change.new_path, call, call->request->new_path));
	if (change.kind == CHANGE_RENAME)
		TRY(check_file_destination(call, call->request->new_path));
	exchange_begin(call, &exchange_acknowledged, FRAME_CHANGE, codec_change, &change, NULL);
	return 0;
}

int files_remove(sbx_call *call, const char *path, step_fn then)
{
	return begin(call, &exchange_acknowledged, FRAME_REMOVE,
	             (struct transfer){path, TRANSFER_TREE}, then);
}
