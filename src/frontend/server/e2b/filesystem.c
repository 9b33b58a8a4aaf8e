/* The service filesystem.Filesystem: names, and what is known of them. */
#include "base/path.h"
#include "frontend/common/handles.h"
#include "frontend/server/e2b/handlers.h"
#include "frontend/server/e2b/query.h"

#include <string.h>

enum {
	MAX_LINKS = 16,  /* in a row */
	MAX_DEPTH = 256, /* which no tree in a sandbox can pass */
	MAX_ENTRIES = 100000
};

static bool is_kind(const sbx_result *result, const char *kind)
{
	return result && strcmp(sbx_result_stat(result)->kind, kind) == 0;
}

static int read_path(const char **out, struct e2b_request *request, const char *name,
                     sbx_error *err)
{
	TRY(e2b_need_text(out, request->json, name, err));
	*out = e2b_resolve(request, *out);
	return 0;
}

static int look_at(sbx_result **out, const struct e2b_request *request, const char *path,
                   sbx_error *err)
{
	AUTO_REQUEST stat = NULL;

	TRY(sbx_request_new_stat(&stat, path, err));
	return e2b_call_on_path(out, request, stat, err);
}

/* Moves *path along the links at its end, as far as they can be followed. */
static int look_through(sbx_result **out, const char **path, struct arena *arena,
                        const struct e2b_request *request, sbx_error *err)
{
	TRY(look_at(out, request, *path, err));
	for (int i = 0; i < MAX_LINKS && is_kind(*out, "link"); i++) {
		*path = path_normalize(arena, path_parent(arena, *path),
		                       sbx_result_stat(*out)->target);
		sbx_result_free(*out);
		*out = NULL;
		if (arena->failed)
			return fail_memory(err);
		TRY(look_at(out, request, *path, err));
	}
	return 0;
}

static json_t *json_of_permissions(const sbx_result *result)
{
	uint32_t mode = sbx_result_stat(result)->mode;
	char text[] = "-rwxrwxrwx";

	if (is_kind(result, "directory") || is_kind(result, "link"))
		text[0] = is_kind(result, "link") ? 'L' : 'd';
	for (int bit = 0; bit < 9; bit++)
		if (!(mode >> bit & 1))
			text[9 - bit] = '-';
	return json_string(text);
}

static const char *type_of(const sbx_result *result)
{
	if (!result || is_kind(result, "link"))
		return "FILE_TYPE_SYMLINK";
	return is_kind(result, "directory") ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE";
}

/* As on E2B, a link has the type of what it leads to, if that is known. */
static int describe(json_t **out, struct e2b_request *request, const char *path, sbx_error *err)
{
	AUTO_RESULT own = NULL;
	AUTO_RESULT led_to = NULL;
	AUTO_ARENA arena = {0};
	const char *target = path;

	TRY(look_at(&own, request, path, err));
	const sbx_stat *stat = sbx_result_stat(own);
	bool is_link = is_kind(own, "link");
	if (is_link)
		look_through(&led_to, &target, &arena, request, NULL);
	/* clang-format off */
	*out = json_pack("{s:o, s:s, s:o, s:I, s:i, s:o, s:s, s:s, s:o, s:b, s:o*}",
		"name", json_of_text(path_name(path)),
		"type", type_of(is_link ? led_to : own),
		"path", json_of_text(path),
		"size", (json_int_t)stat->size,
		"mode", (int)stat->mode,
		"permissions", json_of_permissions(own),
		"owner", "user",
		"group", "user",
		"modifiedTime", e2b_json_of_time((int64_t)(stat->modified * 1000)),
		"isSymlink", is_link,
		"symlinkTarget", is_link ? json_of_text(target) : NULL);
	/* clang-format on */
	return *out ? 0 : fail_memory(err);
}

static int reply_entry(struct e2b_request *request, const char *path, sbx_error *err)
{
	json_t *entry;

	TRY(describe(&entry, request, path, err));
	return e2b_reply_json(request, 200, json_pack("{s:o}", "entry", entry), err);
}

int e2b_stat(struct e2b_request *request, sbx_error *err)
{
	const char *path;

	TRY(read_path(&path, request, "path", err));
	return reply_entry(request, path, err);
}

static int list_names(sbx_result **out, struct e2b_request *request, const char *path,
                      uint64_t depth, sbx_error *err)
{
	AUTO_REQUEST list = NULL;
	AUTO_BUFFER too_deep = {0};

	for (uint64_t i = 0; i <= depth && i <= MAX_DEPTH; i++)
		buffer_add_text(&too_deep, "/*");
	TRY(sbx_request_new_list(&list, path, err));
	TRY(sbx_request_set(list, "directories", "true", err));
	TRY(sbx_request_add_exclude(list, buffer_text(&too_deep), err));
	return e2b_call_on_path(out, request, list, err);
}

struct listing {
	const char *real, *shown; /* entries are looked at below one, and shown below the other */
	json_t *entries;
	size_t json_bytes;
};

/* One that has gone meanwhile is left out. The sandbox's code chooses how long each is. */
static int add_entry(struct listing *listing, struct e2b_request *request, const char *name,
                     sbx_error *err)
{
	json_t *entry;
	int code = describe(&entry, request, path_normalize(&request->arena, listing->real, name),
	                    err);

	if (code < 0)
		return e2b_status_of(err) == E2B_NOT_FOUND ? 0 : code;
	json_object_set_new(entry, "path",
	                    json_of_text(path_normalize(&request->arena, listing->shown, name)));
	listing->json_bytes += json_dumpb(entry, NULL, 0, JSON_COMPACT);
	if (json_array_append_new(listing->entries, entry) < 0)
		return fail_memory(err);
	if (listing->json_bytes > request->e2b->launcher.max_body_bytes)
		return fail(err, E2B_TOO_LARGE,
		            "the listing is larger than the server's --max-body-bytes");
	return 0;
}

int e2b_list_directory(struct e2b_request *request, sbx_error *err)
{
	json_auto_t *entries = json_array();
	AUTO_RESULT top = NULL;
	AUTO_RESULT names = NULL;
	const char *shown, *name;
	uint64_t depth = 0;

	TRY(read_path(&shown, request, "path", err));
	TRY(e2b_read_count(&depth, request->json, "depth", 0, UINT32_MAX, err));
	const char *real = shown;
	TRY(look_through(&top, &real, &request->arena, request, err));
	if (!is_kind(top, "directory"))
		return fail(err, E2B_BAD_REQUEST, "'%s' is not a directory", shown);
	TRY(list_names(&names, request, real, depth ? depth : 1, err));
	if (sbx_result_file(names, MAX_ENTRIES))
		return fail(err, E2B_TOO_LARGE, "a listing can have %d entries; lower its depth",
		            MAX_ENTRIES);
	struct listing listing = {real, shown, entries};
	for (size_t i = 0; (name = sbx_result_file(names, i)); i++)
		TRY(add_entry(&listing, request, name, err));
	return e2b_reply_json(request, 200, json_pack("{s:O}", "entries", entries), err);
}

int e2b_make_directory(struct e2b_request *request, sbx_error *err)
{
	AUTO_RESULT there = NULL;
	AUTO_REQUEST make = NULL;
	const char *path;

	TRY(read_path(&path, request, "path", err));
	if (look_through(&there, &(const char *){path}, &request->arena, request, NULL) == 0)
		return is_kind(there, "directory")
		               ? fail(err, E2B_CONFLICT, "the directory '%s' exists already", path)
		               : fail(err, E2B_BAD_REQUEST, "'%s' exists, and is no directory",
		                      path);
	TRY(sbx_request_new_make_dir(&make, path, err));
	TRY(e2b_call_on_path(NULL, request, make, err));
	return reply_entry(request, path, err);
}

int e2b_move(struct e2b_request *request, sbx_error *err)
{
	AUTO_REQUEST rename = NULL;
	const char *source, *destination;

	TRY(read_path(&source, request, "source", err));
	TRY(read_path(&destination, request, "destination", err));
	TRY(sbx_request_new_rename(&rename, source, destination, err));
	TRY(e2b_call_on_path(NULL, request, rename, err));
	return reply_entry(request, destination, err);
}

/* What is not there is no error. */
int e2b_remove(struct e2b_request *request, sbx_error *err)
{
	AUTO_REQUEST remove = NULL;
	const char *path;

	TRY(read_path(&path, request, "path", err));
	TRY(sbx_request_new_remove(&remove, path, true, err));
	int code = e2b_call_on_path(NULL, request, remove, err);
	if (code < 0 && e2b_status_of(err) != E2B_NOT_FOUND)
		return code;
	return e2b_reply_json(request, 200, json_object(), err);
}
