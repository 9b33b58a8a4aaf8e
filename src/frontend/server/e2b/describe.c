/* Sandboxes and snapshots as the API shows them. */
#include "frontend/server/e2b/describe.h"

#include "base/quantity.h"
#include "frontend/server/e2b/query.h"

/* The SDKs choose what to send by this. The next version would promise metadata on files. */
#define ENVD_VERSION "0.5.7"
/*
 * The SDKs make the hosts of ports from this, and older ones the host of run_code too. Without it
 * they would send code and tokens to E2B's own domain. This one never resolves.
 */
#define DOMAIN "not-supported.invalid"

json_t *e2b_json_of_sandbox(const struct e2b_sandbox *sandbox, bool with_tokens)
{
	int64_t life_ms = (int64_t)((sandbox->end_ns - sandbox->started_ns) / NS_PER_MS);
	const char *token = with_tokens ? sandbox->token : NULL;

	/* clang-format off */
	return json_pack(
		"{s:s, s:s, s:s, s:s, s:s, s:s, s:o, s:o, s:n, s:n, s:I, s:I, s:I, s:o, s:s*, s:s*}",
		"sandboxID", sandbox->id,
		"templateID", sandbox->settings.template,
		"clientID", "llm-sandbox",
		"envdVersion", ENVD_VERSION,
		"domain", DOMAIN,
		"state", "running",
		"startedAt", e2b_json_of_time(sandbox->started_epoch_ms),
		"endAt", e2b_json_of_time(sandbox->started_epoch_ms + life_ms),
		"expiresAt",
		"pausedRetentionSeconds",
		"cpuCount", sandbox->cpus,
		"memoryMB", sandbox->memory_mb,
		"diskSizeMB", sandbox->disk_mb,
		"metadata", json_deep_copy(sandbox->settings.metadata),
		"envdAccessToken", token,
		"trafficAccessToken", token);
	/* clang-format on */
}

json_t *e2b_json_of_snapshot(const struct e2b_snapshot *snapshot)
{
	return json_pack("{s:s, s:[s*]}", "snapshotID", snapshot->id, "names", snapshot->name);
}
