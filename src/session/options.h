/* The table of options: one row names an option, parses it, and says who can honour it. */
#pragma once

#include "session/config.h"

enum option_type {
	OPTION_BACKEND,
	OPTION_LANGUAGE,
	OPTION_FLAG,
	OPTION_CHOICE,
	OPTION_TEXT,
	OPTION_BYTES,
	OPTION_TIME,
	OPTION_COUNT,
	OPTION_THOUSANDTHS,
	OPTION_LIST,
	OPTION_VARIABLES, /* "KEY=value" items */
	OPTION_PAIRS,     /* key and value as two items */
};

enum option_rule {
	OPTION_MAY_BE_NONE = 1,
	OPTION_MAY_BE_ZERO = 2,
};

struct option {
	const char *name;
	enum option_type type;
	size_t offset; /* in sbx_config */
	unsigned scope;
	unsigned rules;
	uint64_t lowest, highest; /* 0: no bound */
	const char *choices[4];   /* by value */
	/* For a text, an item or a key. */
	int (*check)(const char *option, const char *text, sbx_error *err);
};

/* NULL past the end. */
const struct option *option_at(size_t index);
/* The row's index, or SBX_EOPTION. */
int option_find(const char *name, sbx_error *err);
/* Parses the value of a flag, a choice or a number. */
int option_parse(uint64_t *out, const struct option *option, const char *text, sbx_error *err);
