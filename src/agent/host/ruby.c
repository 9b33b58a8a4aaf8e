/* Finding Ruby. */
#include "agent/host/toolchain.h"

static const struct toolchain_query query = {
	.names = {"ruby"},
	.needs = {"share/rubygems-integration", "/var/lib/gems"},
	.remedy = "Ruby (Debian: ruby)",
	.locate = {"-e", "puts RbConfig.ruby"},
	.landmark = "lib/ruby",
	.commands = {"ruby", "gem", "irb", "rake", "bundle"},
};

/* As it starts, Ruby loads the newest version that it finds of a few gems. */
static void plan_pause(struct setup *setup)
{
	strings_add(setup->arena, &setup->plan->runtime.pause_env, "LLM_SANDBOX_PAUSE=1");
	STRINGS_ADD(setup->arena, &setup->plan->template.reads,
	            setup_path(setup, VOLUME_ENV, "gems"), setup_path(setup, VOLUME_HOME, ".gem"),
	            setup_path(setup, VOLUME_HOME, ".local/share/gem"));
}

static int prepare(struct setup *setup, sbx_error *err)
{
	struct arena *arena = setup->arena;
	struct toolchain toolchain;

	setup_add_path(setup, setup_path(setup, VOLUME_ENV, "gems/bin"));
	TRY(toolchain_find(&toolchain, setup, &query, err));
	/* An image may keep gems in a GEM_HOME of its own. */
	if (!plan_has_image(setup->plan))
		setup_set_env(setup, "GEM_HOME", setup_path(setup, VOLUME_ENV, "gems"));
	/* The last colon keeps Ruby's own directories. */
	setup_set_env(setup, "GEM_PATH",
	              arena_printf(arena, "%s:", toolchain_search_path(setup, "gems")));
	STRINGS_ADD(arena, &setup->plan->runtime.arguments, "-r",
	            setup_add_guest(setup, "ruby_start.rb"));
	if (setup_may_start_warm(setup, (const char *const[]){"RUBY", "GEM_", NULL}))
		plan_pause(setup);
	STRINGS_ADD(arena, &setup->plan->runtime.probe, setup->plan->runtime.executable,
	            "--version");
	return 0;
}

static void offer(struct setup *setup)
{
	struct toolchain toolchain;

	toolchain_offer(&toolchain, setup, &query);
}

const struct finder ruby_finder = {"ruby", prepare, offer};
