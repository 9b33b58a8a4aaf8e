/* Which requests there are, and who may make them. */
#include "frontend/server/e2b/routes.h"

#include "frontend/server/e2b/envelope.h"
#include "frontend/server/wire/access.h"
#include "frontend/server/wire/base64.h"

#include <string.h>

static const struct e2b_route routes[] = {
	{"POST", "/sandboxes", KEY_ALONE, BODY_JSON, e2b_create},
	{"POST", "/v2/sandboxes", KEY_ALONE, BODY_JSON, e2b_create},
	{"GET", "/sandboxes", KEY_ALONE, BODY_IGNORED, e2b_list_sandboxes},
	{"GET", "/v2/sandboxes", KEY_ALONE, BODY_IGNORED, e2b_list_sandboxes},
	{"GET", "/snapshots", KEY_ALONE, BODY_IGNORED, e2b_list_snapshots},
	{"DELETE", "/templates/**", KEY_ALONE, BODY_IGNORED, e2b_delete_snapshot},

	{"GET", "/sandboxes/*", KEY_AND_PATH, BODY_IGNORED, e2b_describe},
	{"DELETE", "/sandboxes/*", KEY_AND_PATH, BODY_IGNORED, e2b_kill},
	{"POST", "/sandboxes/*/connect", KEY_AND_PATH, BODY_JSON, e2b_connect},
	{"POST", "/v2/sandboxes/*/connect", KEY_AND_PATH, BODY_JSON, e2b_connect},
	{"POST", "/sandboxes/*/timeout", KEY_AND_PATH, BODY_JSON, e2b_set_timeout},
	{"POST", "/sandboxes/*/fork", KEY_AND_PATH, BODY_JSON, e2b_fork},
	{"POST", "/sandboxes/*/snapshots", KEY_AND_PATH, BODY_JSON, e2b_create_snapshot},

	{"GET", "/health", SANDBOX_TOKEN, BODY_IGNORED, e2b_health},
	{"GET", "/files", SANDBOX_TOKEN, BODY_IGNORED, e2b_download},
	{"POST", "/files", SANDBOX_TOKEN, BODY_BYTES, e2b_upload},
	{"POST", "/filesystem.Filesystem/Stat", SANDBOX_TOKEN, BODY_JSON, e2b_stat},
	{"POST", "/filesystem.Filesystem/ListDir", SANDBOX_TOKEN, BODY_JSON, e2b_list_directory},
	{"POST", "/filesystem.Filesystem/MakeDir", SANDBOX_TOKEN, BODY_JSON, e2b_make_directory},
	{"POST", "/filesystem.Filesystem/Move", SANDBOX_TOKEN, BODY_JSON, e2b_move},
	{"POST", "/filesystem.Filesystem/Remove", SANDBOX_TOKEN, BODY_JSON, e2b_remove},

	{"POST", "/process.Process/Start", SANDBOX_TOKEN, BODY_MESSAGE, e2b_start},
	{"POST", "/process.Process/Connect", SANDBOX_TOKEN, BODY_MESSAGE, e2b_attach},
	{"POST", "/process.Process/List", SANDBOX_TOKEN, BODY_JSON, e2b_list_processes},
	{"POST", "/process.Process/SendInput", SANDBOX_TOKEN, BODY_JSON, e2b_send_input},
	{"POST", "/process.Process/StreamInput", SANDBOX_TOKEN, BODY_MESSAGES, e2b_stream_input},
	{"POST", "/process.Process/CloseStdin", SANDBOX_TOKEN, BODY_JSON, e2b_close_input},
	{"POST", "/process.Process/SendSignal", SANDBOX_TOKEN, BODY_JSON, e2b_send_signal},
	{"POST", "/process.Process/Update", SANDBOX_TOKEN, BODY_JSON, e2b_resize},

	{"POST", "/execute", SANDBOX_TOKEN, BODY_JSON, e2b_execute},
	{"POST", "/contexts", SANDBOX_TOKEN, BODY_JSON, e2b_create_context},
	{"GET", "/contexts", SANDBOX_TOKEN, BODY_IGNORED, e2b_list_contexts},
	{"POST", "/contexts/*/restart", SANDBOX_TOKEN, BODY_IGNORED, e2b_restart_context},
	{"DELETE", "/contexts/*", SANDBOX_TOKEN, BODY_IGNORED, e2b_remove_context},
};

static bool matches(struct bytes *name, const char *pattern, const char *path)
{
	size_t head = strcspn(pattern, "*"), stars = strspn(pattern + head, "*");

	if (strncmp(pattern, path, head) != 0)
		return false;
	*name = (struct bytes){path + head,
	                       stars ? strcspn(path + head, stars == 1 ? "/" : "") : 0};
	return strcmp(pattern + head + stars, name->data + name->size) == 0;
}

static int find_route(struct e2b_request *request, sbx_error *err)
{
	const struct e2b_caller *caller = &request->caller;
	struct bytes name;

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (strcmp(routes[i].method, caller->method) != 0 ||
		    !matches(&name, routes[i].pattern, caller->path))
			continue;
		request->route = &routes[i];
		request->name = arena_copy(&request->arena, name.data, name.size);
		return 0;
	}
	return fail_unsupported(err, "%.20s %.200s", caller->method, caller->path);
}

/* The SDKs look for "was not found". */
int e2b_fail_missing(const struct e2b_request *request, sbx_error *err)
{
	return fail(err, request->route->access == SANDBOX_TOKEN ? E2B_GONE : E2B_NOT_FOUND,
	            "The sandbox was not found");
}

static int find_sandbox(struct e2b_request *request, const char *id, sbx_error *err)
{
	request->sandbox = e2b_sandbox_find(&request->e2b->registry, id);
	return request->sandbox ? 0 : e2b_fail_missing(request, err);
}

static int check_key(struct e2b_request *request, sbx_error *err)
{
	if (!access_is_token(e2b_header(request, "X-API-Key"), request->e2b->key))
		return fail(err, E2B_UNAUTHORIZED, "X-API-Key: must be the server's token");
	return request->route->access == KEY_AND_PATH ? find_sandbox(request, request->name, err)
	                                              : 0;
}

/* The user is in the query, or is the name of basic authentication. */
static int check_user(const struct e2b_request *request, sbx_error *err)
{
	static const char scheme[] = "Basic ";
	const char *basic = e2b_header(request, "Authorization");
	const char *user = e2b_query(request, "username");
	AUTO_BUFFER decoded = {0};

	if (!user && basic && strncmp(basic, scheme, strlen(scheme)) == 0) {
		base64_decode(&decoded, basic + strlen(scheme), strlen(basic) - strlen(scheme));
		buffer_truncate(&decoded, strcspn(buffer_text(&decoded), ":"));
		user = buffer_text(&decoded);
	}
	if (user && strcmp(user, "user") != 0)
		return fail_unsupported(
			err, "the user '%.100s'; a sandbox has only its default user", user);
	return 0;
}

/* The routes on contexts get the second header alone. */
static int check_sandbox_token(struct e2b_request *request, sbx_error *err)
{
	const char *id = e2b_header(request, "E2b-Sandbox-Id");
	const char *token = e2b_header(request, "X-Access-Token");

	if (!id && e2b_query(request, "signature"))
		return fail_unsupported(err, "signed URLs");
	if (!id)
		return fail(err, E2B_UNAUTHORIZED, "E2b-Sandbox-Id: must be given");
	TRY(find_sandbox(request, id, err));
	if (!access_is_token(token ? token : e2b_header(request, "E2B-Traffic-Access-Token"),
	                     request->sandbox->token))
		return fail(err, E2B_UNAUTHORIZED, "X-Access-Token: must be the sandbox's token");
	return check_user(request, err);
}

static int check_type(const struct e2b_request *request, sbx_error *err)
{
	const char *type = request->route->body == BODY_JSON ? "application/json" : E2B_STREAM_TYPE;

	if (request->route->body == BODY_IGNORED || request->route->body == BODY_BYTES ||
	    access_has_type(e2b_header(request, "Content-Type"), type))
		return 0;
	return fail(err, E2B_BAD_TYPE, "Content-Type: must be %s", type);
}

int e2b_admit(struct e2b_request *request, sbx_error *err)
{
	TRY(find_route(request, err));
	TRY(request->route->access == SANDBOX_TOKEN ? check_sandbox_token(request, err)
	                                            : check_key(request, err));
	return check_type(request, err);
}
