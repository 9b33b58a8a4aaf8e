/* How a language compiles faster with an entry of the cache, to the same result. */
#pragma once

#include "protocol/messages.h"

struct submission;

struct cache_entry {
	const char *inside, *on_host; /* its directory */
};

struct quick_way {
	struct command compile; /* it begins as the plain one, with no argv */
	/* A compiler that can stay, and what to ask of it. Both may be left empty. */
	struct command warm;
	struct bytes question;
};

struct shortcut {
	/*
	 * As cache/cache.h has it, or nothing if the options rule the shortcut out. It must not
	 * depend on the source, or on anything else that a payload chooses.
	 */
	void (*recipe)(struct strings *out, const struct submission *submission);
	/* Leaves the argv empty if the entry is of no use to this source. */
	void (*plan)(struct quick_way *way, const struct strings *plain_argv,
	             const struct submission *submission, struct cache_entry entry);
	/* Its messages are the plain command's. Otherwise only warnings about the source are. */
	bool keeps_messages;
};

extern const struct shortcut cpp_shortcut, java_shortcut;
