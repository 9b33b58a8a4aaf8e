/* Finding Node.js, and leading it to the session's packages. */
#include "agent/host/toolchain.h"

static const struct toolchain_query query = {
	.names = {"node", "nodejs"},
	.needs = {"share/nodejs"},
	.remedy = "Node.js (Debian: nodejs and npm)",
	.locate = {"-p", "process.execPath"},
	.landmark = "include/node",
	.commands = {"node", "npm", "npx", "corepack"},
};

#define CODE_RANGE_LIBRARY "node_code_range.so"

/* npx looks for a command in the bin of a global prefix, and node_start.cjs leads it to this one.
 */
static void add_commands(struct setup *setup, const char *environment, const char *name)
{
	struct arena *arena = setup->arena;
	const char *bin = arena_printf(arena, "%s/node_modules/.bin", environment);

	setup_add_path(setup, bin);
	setup_add_file(setup, arena_printf(arena, "%s/npx/%s/bin", setup->plan->guest_dir, name),
	               FILE_LINK, bytes_of_text(bin));
}

static int prepare(struct setup *setup, sbx_error *err)
{
	struct arena *arena = setup->arena;
	struct toolchain toolchain;

	TRY(toolchain_find(&toolchain, setup, &query, err));
	add_commands(setup, setup->plan->volumes[VOLUME_ENV], "own");
	if (*setup->plan->runtime.shared_env)
		add_commands(setup, setup->plan->runtime.shared_env, "shared");
	if (setup->plan->limits.data_bytes)
		setup_set_env(setup, "LD_PRELOAD", setup_add_guest(setup, CODE_RANGE_LIBRARY));
	setup_add_guest(setup, "node_resolve.mjs");
	const char *start = setup_add_guest(setup, "node_start.cjs");
	/* As an argument too, since the user's NODE_OPTIONS replaces ours. */
	STRINGS_ADD(arena, &setup->plan->runtime.arguments, "--require", start);
	setup_set_env(setup, "LLM_SANDBOX_NODE_PATH", toolchain_search_path(setup, "node_modules"));
	setup_set_env(setup, "NODE_OPTIONS", arena_printf(arena, "--require \"%s\"", start));
	if (setup_may_start_warm(setup, (const char *const[]){"NODE_OPTIONS=", NULL}))
		strings_add(arena, &setup->plan->runtime.pause_env, "LLM_SANDBOX_PAUSE=1");
	setup_set_env(setup, "npm_config_cache", setup_path(setup, VOLUME_ENV, "npm-cache"));
	setup_set_env(setup, "npm_config_update_notifier", "false");
	STRINGS_ADD(arena, &setup->plan->runtime.probe, setup->plan->runtime.executable,
	            "--version");
	return 0;
}

/* Here a wrapper preloads the library, so that the session's own programs start without it. */
static void offer(struct setup *setup)
{
	struct arena *arena = setup->arena;
	const char *dir = arena_printf(arena, "%s/node", setup->plan->guest_dir);
	struct toolchain node;

	if (!toolchain_offer(&node, setup, &query) || !setup->plan->limits.data_bytes)
		return;
	setup_add_file(setup, arena_printf(arena, "%s/real", dir), FILE_LINK,
	               bytes_of_text(arena_printf(arena, "%s/bin/node", node.prefix)));
	toolchain_wrap(setup, "node",
	               arena_printf(arena,
	                            "export LD_PRELOAD=\"$LD_PRELOAD:%s\"\nexec %s/real \"$@\"",
	                            setup_add_guest(setup, CODE_RANGE_LIBRARY), dir));
}

const struct finder javascript_finder = {"javascript", prepare, offer};
