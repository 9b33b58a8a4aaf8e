/* Opens the session behind a sandbox. */
#include "frontend/server/e2b/launcher.h"

#include "base/quantity.h"
#include "frontend/common/console.h"
#include "frontend/common/drive.h"
#include "frontend/common/handles.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define NEVER ((struct awaited){.fd = -1})

static bool sets(const struct setting *setting, const char *option)
{
	return setting->flag->option && strcmp(setting->flag->option->name, option) == 0;
}

static bool holds_for(const struct setting *setting, const struct e2b_settings *settings,
                      bool has_snapshot)
{
	if (sets(setting, "network") || sets(setting, "allow") || sets(setting, "secrets"))
		return !settings->is_offline;
	/* A snapshot has the libraries, no template is used, and the registry ends sandboxes. */
	if (sets(setting, "libraries"))
		return !has_snapshot;
	return !sets(setting, "preload") && !sets(setting, "session_timeout");
}

static int config_of_flags(sbx_config **out, const struct e2b_launcher *launcher,
                           const struct e2b_settings *settings, bool has_snapshot, sbx_error *err)
{
	struct arguments held = *launcher->args;
	AUTO_ARENA arena = {0};

	held.settings = arena_alloc(&arena, held.setting_count * sizeof(*held.settings));
	if (!held.settings)
		return fail_memory(err);
	held.setting_count = 0;
	for (size_t i = 0; i < launcher->args->setting_count; i++)
		if (holds_for(&launcher->args->settings[i], settings, has_snapshot))
			held.settings[held.setting_count++] = launcher->args->settings[i];
	return arguments_config(out, &held, NULL, "python", launcher->is_for_python, err);
}

/* As on E2B, a sandbox is one machine with a notebook in it, and large outputs are usual. */
static int make_it_a_machine(sbx_config *config, const struct e2b_launcher *launcher,
                             sbx_error *err)
{
	static const char *const switches[] = {"keep_processes", "interactive", "quiet_cells",
	                                       "enable_plotting"};
	const uint64_t most_bytes = UINT64_C(4) << 30;
	char size[24];

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		TRY(sbx_config_set(config, switches[i], "true", err));
	snprintf(size, sizeof(size), "%" PRIu64,
	         launcher->max_body_bytes < most_bytes ? launcher->max_body_bytes : most_bytes);
	if (!arguments_value(launcher->args, "max-output-bytes", NULL))
		TRY(sbx_config_set(config, "max_output_bytes", size, err));
	if (!arguments_value(launcher->args, "max-artifact-bytes", NULL))
		TRY(sbx_config_set(config, "max_artifact_bytes", size, err));
	TRY(sbx_config_set(config, "workdir", launcher->workdir, err));
	/* Programs look for this, and so does src/guest/kernel_cells.py. */
	TRY(sbx_config_put(config, "env_vars", "E2B_SANDBOX", "true", err));
	return sbx_config_put(config, "env_vars", "HOME", launcher->workdir, err);
}

/* Sets a limit of the cgroup, unless the operator's is as tight. */
static int tighten(sbx_config *config, const struct arguments *args, const char *flag,
                   const char *option, const char *wish,
                   int (*parse)(uint64_t *, const char *, const char *, sbx_error *),
                   sbx_error *err)
{
	const char *parent = arguments_value(args, "cgroup-parent", NULL);
	const char *limit = arguments_value(args, flag, "none");
	uint64_t wished, allowed = UINT64_MAX;

	TRY(parse(&wished, option, wish, err));
	if (strcasecmp(limit, "none") != 0)
		TRY(parse(&allowed, option, limit, err));
	if (wished == 0 || wished >= allowed)
		return 0;
	TRY(sbx_config_set(config, option, wish, err));
	return parent ? sbx_config_set(config, "cgroup_parent", parent, err) : 0;
}

static int apply_settings(sbx_config *config, const struct arguments *args,
                          const struct e2b_settings *settings, sbx_error *err)
{
	char memory[24], cpus[24];
	const char *name;
	json_t *value;

	snprintf(memory, sizeof(memory), "%" PRIu64 "MiB", settings->memory_mb);
	snprintf(cpus, sizeof(cpus), "%" PRIu64, settings->cpus);
	TRY(tighten(config, args, "total-memory-bytes", "total_memory_bytes", memory,
	            quantity_parse_bytes, err));
	TRY(tighten(config, args, "cpus", "cpus", cpus, quantity_parse_thousandths, err));
	json_object_foreach(settings->env, name, value)
	{
		TRY(sbx_config_put(config, "env_vars", name, json_string_value(value), err));
	}
	return settings->is_offline ? sbx_config_set(config, "network", "none", err) : 0;
}

static int config_of(sbx_config **out, const struct e2b_launcher *launcher,
                     const struct e2b_settings *settings, sbx_snapshot *snapshot, sbx_error *err)
{
	/* An interpreter takes in some variables only as it starts. */
	if (!snapshot)
		snapshot = launcher->warm && json_object_size(settings->env) == 0 ? launcher->warm
		                                                                  : launcher->blank;
	TRY(config_of_flags(out, launcher, settings, snapshot != NULL, err));
	TRY(make_it_a_machine(*out, launcher, err));
	sbx_config_set_snapshot(*out, snapshot);
	return apply_settings(*out, launcher->args, settings, err);
}

static bool are_usual(const struct e2b_settings *settings)
{
	return json_object_size(settings->env) == 0 && !settings->memory_mb && !settings->cpus &&
	       !settings->is_offline;
}

int e2b_launch(sbx_session **out, const struct e2b_launcher *launcher,
               const struct e2b_settings *settings, sbx_snapshot *snapshot, struct awaited stop,
               sbx_error *err)
{
	AUTO_CONFIG config = NULL;
	AUTO_SESSION session = NULL;
	AUTO_REQUEST open = NULL;

	if (launcher->pool && !snapshot && are_usual(settings)) {
		TRY(sbx_session_new_pooled(&session, launcher->pool, NULL, err));
	} else {
		TRY(config_of(&config, launcher, settings, snapshot, err));
		TRY(sbx_session_new(&session, config, err));
	}
	TRY(sbx_request_new_open(&open, err));
	TRY(drive_call(NULL, session, open, stop, -1, err));
	*out = session;
	session = NULL;
	return 0;
}

int e2b_take_snapshot(sbx_snapshot **out, sbx_session *session, bool variables, struct awaited stop,
                      sbx_error *err)
{
	AUTO_REQUEST request = NULL;
	AUTO_RESULT result = NULL;

	TRY(sbx_request_new_snapshot(&request, variables, err));
	TRY(drive_call(&result, session, request, stop, -1, err));
	*out = sbx_result_snapshot(result);
	return 0;
}

static bool wants_warm_starts(const struct arguments *args)
{
	bool is_wanted = true;

	for (size_t i = 0; i < args->setting_count; i++) {
		const struct setting *setting = &args->settings[i];

		if (sets(setting, "warm"))
			is_wanted = strcasecmp(setting->value, "true") == 0 ||
			            strcasecmp(setting->value, "always") == 0;
	}
	return is_wanted;
}

static int warm_up(struct e2b_launcher *launcher, sbx_session *first, sbx_error *err)
{
	AUTO_CONFIG config = NULL;
	AUTO_SESSION trial = NULL;

	TRY(e2b_take_snapshot(&launcher->warm, first, true, NEVER, err));
	TRY(config_of(&config, launcher, &(struct e2b_settings){0}, NULL, err));
	/* The registry counts sandboxes, so the pool only bounds those that stay for the next. */
	TRY(sbx_config_set(config, "exhaustion_strategy", "temporary", err));
	TRY(sbx_pool_new(&launcher->pool, config, err));
	return e2b_launch(&trial, launcher, &(struct e2b_settings){0}, NULL, NEVER, err);
}

static void cool_down(struct e2b_launcher *launcher)
{
	sbx_pool_free(launcher->pool);
	sbx_snapshot_free(launcher->warm);
	launcher->pool = NULL;
	launcher->warm = NULL;
}

int e2b_launcher_open(struct e2b_launcher *launcher, sbx_error *err)
{
	AUTO_SESSION first = NULL;
	sbx_error why;

	TRY(e2b_launch(&first, launcher, &(struct e2b_settings){0}, NULL, NEVER, err));
	TRY(e2b_take_snapshot(&launcher->blank, first, false, NEVER, err));
	if (wants_warm_starts(launcher->args) && warm_up(launcher, first, &why) < 0) {
		complain("each E2B sandbox starts Python afresh, since %s", why.message);
		cool_down(launcher);
	}
	return 0;
}

void e2b_launcher_close(struct e2b_launcher *launcher)
{
	cool_down(launcher);
	sbx_snapshot_free(launcher->blank);
}
