/* GET and POST /files: the content of files. */
#include "base/path.h"
#include "frontend/common/handles.h"
#include "frontend/server/e2b/handlers.h"
#include "frontend/server/e2b/upload.h"
#include "frontend/server/wire/access.h"

#include <strings.h>

int e2b_download(struct e2b_request *request, sbx_error *err)
{
	const char *path = e2b_query(request, "path");
	AUTO_REQUEST read = NULL;
	AUTO_RESULT result = NULL;
	size_t size;

	if (!path || !*path)
		return fail(err, E2B_BAD_REQUEST, "path: must be given");
	TRY(sbx_request_new_read(&read, e2b_resolve(request, path), err));
	TRY(sbx_request_set(read, "follow_links", "true", err));
	TRY(e2b_call_on_path(&result, request, read, err));
	const char *data = sbx_result_data(&size, result);
	buffer_add(&request->reply.body, data, size);
	request->reply.status = 200;
	request->reply.type = "application/octet-stream";
	return 0;
}

/* The query's path goes over the name in a form of one file. */
static int read_files(struct e2b_files *files, struct e2b_request *request, struct bytes body,
                      sbx_error *err)
{
	const char *type = e2b_header(request, "Content-Type"), *path = e2b_query(request, "path");

	if (access_has_type(type, "multipart/form-data"))
		TRY(e2b_read_form(files, &request->arena, type, body, err));
	else if (!access_has_type(type, "application/octet-stream"))
		return fail(
			err, E2B_BAD_TYPE,
			"Content-Type: must be multipart/form-data or application/octet-stream");
	else if (ARENA_PUSH(&request->arena, files->items, files->count))
		files->items[0] = (struct e2b_file){"", body};
	if (path && files->count == 1)
		files->items[0].path = path;
	for (size_t i = 0; i < files->count; i++)
		if (!*files->items[i].path)
			return fail(err, E2B_BAD_REQUEST, "path: must be given for each file");
	return 0;
}

static int write_file(json_t *written, struct e2b_request *request, const struct e2b_file *file,
                      sbx_error *err)
{
	const char *path = e2b_resolve(request, file->path);
	AUTO_REQUEST write = NULL;

	TRY(sbx_request_new_write(&write, path, file->content.data, file->content.size, err));
	TRY(sbx_request_set(write, "follow_links", "true", err));
	TRY(e2b_call_on_path(NULL, request, write, err));
	json_t *entry = json_pack("{s:o, s:s, s:o}", "name", json_of_text(path_name(path)), "type",
	                          "file", "path", json_of_text(path));
	return json_array_append_new(written, entry) < 0 ? fail_memory(err) : 0;
}

int e2b_upload(struct e2b_request *request, sbx_error *err)
{
	const char *encoding = e2b_header(request, "Content-Encoding");
	json_auto_t *written = json_array();
	struct e2b_files files = {0};
	struct bytes body = request->body;
	AUTO_BUFFER unpacked = {0};

	if (encoding && strcasecmp(encoding, "gzip") != 0)
		return fail(err, E2B_BAD_TYPE, "Content-Encoding: can only be gzip");
	if (encoding) {
		TRY(e2b_gunzip(&unpacked, body, request->e2b->launcher.max_body_bytes, err));
		body = (struct bytes){buffer_text(&unpacked), unpacked.size};
	}
	TRY(read_files(&files, request, body, err));
	for (size_t i = 0; i < files.count; i++)
		TRY(write_file(written, request, &files.items[i], err));
	return e2b_reply_json(request, 200, json_incref(written), err);
}
