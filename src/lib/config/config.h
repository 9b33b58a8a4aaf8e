/* A config's values. option_rows.h has the row of each. */
#pragma once

#include "protocol/messages.h"

enum network_mode {
	NETWORK_DEFAULT,
	NETWORK_NONE,
	NETWORK_HOST,
	NETWORK_INSTALL
};
enum kernel_type {
	KERNEL_DEFAULT,
	KERNEL_IPYTHON,
	KERNEL_PYTHON
};
enum warmth {
	WARM_NEVER,
	WARM_USUALLY,
	WARM_ALWAYS
};
enum conventions {
	CONVENTIONS_HOST,
	CONVENTIONS_SANDBOXFUSION
};
enum exhaustion {
	EXHAUSTION_WAIT,
	EXHAUSTION_FAIL_FAST,
	EXHAUSTION_TEMPORARY
};

/* Who can honour an option. A backend has the bits of all that it is. */
enum scope {
	SCOPE_LOCAL = 1 << 0,
	SCOPE_BUBBLEWRAP = 1 << 1,
	SCOPE_NSJAIL = 1 << 2,
	SCOPE_ENGINE = 1 << 3, /* Docker and Podman */
	SCOPE_MICROMAMBA = 1 << 4,
	SCOPE_KUBERNETES = 1 << 5,
	SCOPE_CONTAINER = SCOPE_ENGINE | SCOPE_KUBERNETES,
	SCOPE_ANY = SCOPE_LOCAL | SCOPE_CONTAINER,
	SCOPE_POOL = 1 << 6,  /* only a pool */
	SCOPE_LEASE = 1 << 7, /* it does not shape the sandbox, so one lease may set it */
	SCOPE_MXC = 1 << 8,   /* no part of SCOPE_ANY: see mxc_options */
};

/* The C type of each type of option. Text is NULL and a number 0 where it is not set, or "none". */
#define FIELD_BACKEND const struct backend *
#define FIELD_LANGUAGE const struct language *
#define FIELD_SWITCH bool
#define FIELD_CHOICE uint32_t
#define FIELD_TEXT const char *
#define FIELD_JSON const char *
#define FIELD_BYTES uint64_t
#define FIELD_TIME uint64_t
#define FIELD_COUNT uint64_t
#define FIELD_THOUSANDTHS uint64_t
#define FIELD_LIST struct strings
#define FIELD_VARIABLES struct strings /* "KEY=value" items */
#define FIELD_PAIRS struct strings     /* key and value as two items */

struct sbx_config {
	struct arena arena;
#define OPTION(name, type, field, ...) FIELD_##type field;
#include "lib/config/option_rows.h"
	/* Which options the caller has set. */
	struct {
#define OPTION(name, ...) bool name;
#include "lib/config/option_rows.h"
	} given;
	sbx_snapshot *snapshot; /* that the files start from, or NULL; it has a reference */
	bool resumes; /* a fork or a restore: the snapshot was taken with these very options */
	/* A pool sets these, which are no options. */
	bool is_pooled;
	bool is_installer; /* and this is set for a session's second sandbox, which installs */
	bool shares_env;   /* other sandboxes mount its environment, so its files are on disk */
	const char *shared_env_source; /* the host directory in which it installed its libraries */
};

/* These two leave the backend and the language to lib/plan, which knows them. */
int config_new(sbx_config **out, sbx_error *err);
int config_set(sbx_config *config, const char *option, const char *value, sbx_error *err);
/* Sets in `config` all that was given in `overrides`, each of which must be within `scope`. */
int config_merge(sbx_config *config, const sbx_config *overrides, unsigned scope, sbx_error *err);
/* An option that was given, is outside `scope`, and is not named in `also`; or NULL. */
const struct option *config_find_unhonoured(const sbx_config *config, unsigned scope,
                                            const char *const *also);
/* Makes one option as it is in `source`, given or not. */
int config_take(sbx_config *config, const sbx_config *source, const char *option, sbx_error *err);
/* Refuses what an installer could take for an option. */
int config_check_library(const char *name, sbx_error *err);
