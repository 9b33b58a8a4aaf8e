/* The agent's program, and the stream to whatever runs it. */
#include "placement/placement.h"

#include "base/fd.h"
#include "base/path.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/socket.h>

#define AGENT_NAME "llm-sandbox-agent"

enum {
	STREAM_BUFFER_BYTES = 1 << 20
};

/* A program's own entry has no name, and dladdr() would give argv[0] for it. */
static const char *own_object(struct arena *arena)
{
	static const char marker = 0;
	struct link_map *object = NULL;
	Dl_info info;

	if (!dladdr1(&marker, &info, (void **)&object, RTLD_DL_LINKMAP) || !*object->l_name)
		return path_resolve(arena, "/proc/self/exe");
	return path_resolve(arena, object->l_name);
}

int placement_find_agent(const char **out, struct arena *arena, sbx_error *err)
{
	const char *object = own_object(arena);
	const char *dir = object ? path_parent(arena, object) : "";
	const char *const candidates[] = {
		arena_printf(arena, "%s/" AGENT_NAME, dir),
		SBX_AGENT_DIR "/" AGENT_NAME,
	};

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		*out = candidates[i];
		if (access(*out, X_OK) == 0)
			return 0;
	}
	return fail(err, SBX_EMISSING,
	            "the program '%s' is missing, and so is '%s'; install llm-sandbox again",
	            candidates[0], candidates[1]);
}

int placement_connect(struct link *link, const char *const *argv, const char *const *envp,
                      int stderr_fd, sbx_error *err)
{
	const int buffer_bytes = STREAM_BUFFER_BYTES;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the sandbox's stream");
	AUTO_CLOSE int ours = fd_above_stdio(pair[0]);
	AUTO_CLOSE int theirs = fd_above_stdio(pair[1]);
	if (ours < 0 || theirs < 0 || fd_set_nonblocking(ours) < 0)
		return fail_errno(err, SBX_ESANDBOX, "make the sandbox's stream");
	/* The kernel clips these to what it allows, which only costs large copies some speed. */
	setsockopt(ours, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
	setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));

	const int fds[] = {theirs, theirs, stderr_fd};
	TRY(child_spawn(&link->child,
	                &(struct spawn){.argv = argv, .envp = envp, .fds = fds, .fd_count = 3},
	                err));
	link->fd = take_fd(&ours);
	return 0;
}

void placement_disconnect(struct link *link, uint64_t grace_ms)
{
	if (link->fd >= 0)
		shutdown(link->fd, SHUT_RDWR);
	close_fd(&link->fd);
	child_end(&link->child, grace_ms);
}
