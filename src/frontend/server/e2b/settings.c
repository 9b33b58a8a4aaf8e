/* What a client asks of a new sandbox. A wish that cannot be honoured is refused, never dropped. */
#include "frontend/server/e2b/settings.h"

#include <string.h>

static bool names_all_traffic(const json_t *ranges)
{
	for (size_t i = 0; i < json_array_size(ranges); i++) {
		const char *range = json_string_value(json_array_get(ranges, i));

		if (range && strcmp(range, "0.0.0.0/0") == 0)
			return true;
	}
	return false;
}

static int read_network(struct e2b_settings *settings, const json_t *body, sbx_error *err)
{
	json_t *network = e2b_field(body, "network");
	bool denies_all = names_all_traffic(e2b_field(network, "denyOut")), is_online = true;
	/* No port is public, so either value of the first holds. */
	const char *const known[] = {"allowPublicTraffic", denies_all ? "denyOut" : NULL, NULL};

	if (network && !json_is_object(network))
		return fail(err, E2B_BAD_REQUEST, "network: must be an object");
	TRY(e2b_refuse_others(network, known, err));
	TRY(e2b_read_flag(&is_online, body, "allow_internet_access", err));
	settings->is_offline = denies_all || !is_online;
	return 0;
}

int e2b_settings_read(struct e2b_settings *out, json_t *body, sbx_error *err)
{
	static const char *const known[] = {
		"templateID", "timeout",         "metadata", "envVars",
		"memoryMB",   "cpuCount",        "network",  "allow_internet_access",
		"secure",     "autoPauseMemory", NULL};

	*out = (struct e2b_settings){0};
	if (json_is_true(e2b_field(body, "autoPause")))
		return fail_unsupported(err, "pausing a sandbox; set on_timeout to \"kill\"");
	TRY(e2b_refuse_others(body, known, err));
	TRY(e2b_need_text(&out->template, body, "templateID", err));
	TRY(e2b_read_map(&out->metadata, body, "metadata", err));
	TRY(e2b_read_map(&out->env, body, "envVars", err));
	TRY(e2b_read_count(&out->memory_mb, body, "memoryMB", 1, INT32_MAX, err));
	TRY(e2b_read_count(&out->cpus, body, "cpuCount", 1, UINT16_MAX, err));
	return read_network(out, body, err);
}

int e2b_read_timeout(uint64_t *seconds, const json_t *body, sbx_error *err)
{
	*seconds = E2B_DEFAULT_TIMEOUT_SECONDS;
	return e2b_read_count(seconds, body, "timeout", 0, INT32_MAX, err);
}
