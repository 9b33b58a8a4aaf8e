/*
 * The steps that carry a compilation from one sandbox to others, through the caller's memory. A
 * result holds it: `files` names the build's directory and each tree that the compiler added
 * elsewhere, and `data` has the frames of those trees, in that order.
 */
#include "lib/steps/steps.h"

#include "base/path.h"

#include <string.h>

enum {
	MAX_COPY_BYTES = 64 << 20
};

static const enum volume volumes[] = {VOLUME_WORK, VOLUME_TMP, VOLUME_HOME, VOLUME_ENV};

/* Reading changes no file, so the sandbox's own run need not ask whether the build still holds. */
static int keep_epoch(sbx_call *call, int code)
{
	struct sandbox *sandbox = call->sandbox;

	if (sandbox->builds.last_harmless_id + 1 == sandbox->last_id)
		sandbox->builds.last_harmless_id++;
	return code;
}

static int survey_volume(sbx_call *call, step_fn then)
{
	call->copying.top = call->sandbox->plan.volumes[volumes[call->copying.surveyed++]];
	return keep_epoch(call, files_survey(call, call->copying.top, then));
}

static struct entry listed_entry(sbx_call *call, size_t index)
{
	struct entry entry = call->entries[index];

	entry.path = arena_printf(&call->arena, "%s/%s", call->copying.top, entry.path);
	return entry;
}

static int record_frame(sbx_call *call, const struct frame *frame)
{
	struct channel tape = {.out = call->result->data};

	if (frame->type != FRAME_ENTRY && frame->type != FRAME_DATA && frame->type != FRAME_DONE)
		return exchange_unexpected(call);
	if (tape.out.size + frame->body.size > MAX_COPY_BYTES)
		return fail(&call->error, SBX_ELIMIT, "the copy of a build can take %d MiB",
		            MAX_COPY_BYTES >> 20);
	channel_add(&tape, frame->type, 0, frame->body);
	call->result->data = tape.out;
	exchange_prolong(call);
	return tape.out.failed ? fail_memory(&call->error) : frame->type == FRAME_DONE;
}

static int read_trees(sbx_call *call)
{
	static const struct exchange_kind recording = {.take = record_frame};
	const struct strings *trees = &call->result->files;

	if (call->arena.failed || call->result->arena.failed)
		return fail_memory(&call->error);
	if (call->copying.trees_done == trees->count)
		return compile_attach(call);
	struct transfer tree = {
		trees->items[call->copying.trees_done++], TRANSFER_TREE, {.links = LINKS_KEEP}};
	exchange_begin(call, &recording, FRAME_GET, codec_transfer, &tree, read_trees);
	return keep_epoch(call, 0);
}

static bool is_unchanged(const struct entry *before, const struct entry *now)
{
	return before->kind == now->kind && strcmp(before->path, now->path) == 0 &&
	       (now->kind == FILE_DIRECTORY ? before->permissions == now->permissions
	                                    : before->changed_ns == now->changed_ns);
}

/* What was there before keeps its order in a listing. If it does not, there is no copy. */
static int note_additions(sbx_call *call)
{
	sbx_result *result = call->result;
	const char *added = NULL;

	for (size_t i = 0; i < call->entry_count; i++) {
		struct entry entry = listed_entry(call, i);

		if (call->copying.unchanged < call->copying.before_count &&
		    is_unchanged(&call->copying.before[call->copying.unchanged], &entry)) {
			call->copying.unchanged++;
		} else if (!added || !path_below(added, entry.path)) {
			added = arena_text(&result->arena, entry.path);
			strings_add(&result->arena, &result->files, added);
		}
	}
	if (call->copying.surveyed < ARRAY_SIZE(volumes))
		return survey_volume(call, note_additions);
	if (call->copying.unchanged < call->copying.before_count)
		return fail(
			&call->error, SBX_EPOLICY,
			"the compiler changed or removed a file, so its build cannot be copied");
	return read_trees(call);
}

static int begin_copy(sbx_call *call)
{
	struct bytes text = call->source.text;

	TRY(call_clear_result(call));
	sbx_result *result = call->result;
	struct arena *arena = &result->arena;
	result->built.language = arena_text(arena, call->source.language->name);
	result->built.text = (struct bytes){arena_copy(arena, text.data, text.size), text.size};
	strings_add(arena, &result->files, arena_text(arena, compile_build_dir(call)));
	call->copying.surveyed = 0;
	return survey_volume(call, note_additions);
}

static int note_files_before(sbx_call *call)
{
	for (size_t i = 0; i < call->entry_count; i++) {
		struct entry *entry =
			ARENA_PUSH(&call->arena, call->copying.before, call->copying.before_count);

		if (!entry)
			return fail_memory(&call->error);
		*entry = listed_entry(call, i);
	}
	if (call->copying.surveyed < ARRAY_SIZE(volumes))
		return survey_volume(call, note_files_before);
	return compile_once(call, begin_copy);
}

int build_copy_make(sbx_call *call)
{
	return call->program.compile.argv.count > 0 ? survey_volume(call, note_files_before) : 0;
}

/* The directory must be the same too, since a program may name its own path. */
bool build_copy_fits(sbx_call *call)
{
	const sbx_result *build = call->request->build;
	struct bytes text = call->source.text;

	return build && build->compilation && build->built.language &&
	       strcmp(build->built.language, call->source.language->name) == 0 &&
	       build->built.text.size == text.size &&
	       memcmp(build->built.text.data, text.data, text.size) == 0 &&
	       strcmp(build->files.items[0], compile_build_dir(call)) == 0;
}

static int replay_frames(sbx_call *call)
{
	struct channel *channel = &call->sandbox->channel;
	struct channel tape = {.in = call->request->build->data,
	                       .in_used = call->copying.replayed_bytes,
	                       .max_body_bytes = FRAME_MAX_FROM_AGENT};
	struct frame frame;

	while (!call->exchange.put.sent && channel_unsent(channel) < FRAME_CHUNK_BYTES) {
		if (channel_next(&frame, &tape, &call->error) <= 0)
			return fail(&call->error, SBX_EINVAL, "the result holds no whole build");
		channel_add(channel, frame.type, call->exchange.id, frame.body);
		call->exchange.put.sent = frame.type == FRAME_DONE;
	}
	call->copying.replayed_bytes = tape.in_used;
	return !call->exchange.put.sent;
}

static int write_trees(sbx_call *call)
{
	static const struct exchange_kind replaying = {.take = files_take_receipt,
	                                               .feed = replay_frames};
	const sbx_result *build = call->request->build;

	if (call->copying.trees_done < build->files.count) {
		struct transfer tree = {build->files.items[call->copying.trees_done++],
		                        TRANSFER_TREE};

		call->exchange.put.sent = false;
		exchange_begin(call, &replaying, FRAME_PUT, codec_transfer, &tree, write_trees);
		return 0;
	}
	sbx_result *compilation = result_copy(build->compilation);
	if (!compilation)
		return fail_memory(&call->error);
	sbx_result_free(call->result);
	call->result = compilation;
	return call->copying.then(call);
}

int build_copy_use(sbx_call *call, step_fn then)
{
	call->copying.then = then;
	return write_trees(call);
}
