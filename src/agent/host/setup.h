/*
 * Completing a plan on the machine that will carry it out. These functions keep the pointers that
 * they are given. Running out of memory shows in the arena, which is checked once at the end.
 */
#pragma once

#include "agent/launcher/launcher.h"

struct setup {
	struct arena *arena;
	struct plan *plan;
	const struct launcher *launcher;
	const char *home;              /* the caller's, with no link in it; or NULL */
	struct strings windows_drives; /* where they are mounted, in WSL2 */
	bool sees_host; /* not with an image, nor once the agent has confined itself */
	bool is_other;  /* the language is not the session's own, and the sandbox is open */
};

/* A copy with no grants, files, variables or directories for PATH, to collect new ones in. */
struct plan plan_without_additions(const struct plan *plan);
/* Has the agent write a file. */
void setup_add(struct setup *setup, struct planned_file file);
void setup_add_file(struct setup *setup, const char *path, enum file_kind kind,
                    struct bytes content);
/* Has the agent write the file of src/guest with this name, and returns its path inside. */
const char *setup_add_guest(struct setup *setup, const char *name);
void setup_add_guest_program(struct setup *setup, const char *name);
void setup_add_guest_at(struct setup *setup, const char *name, const char *path);
/* A default, which the user's variables go over. */
void setup_set_env(struct setup *setup, const char *key, const char *value);
/* Puts a directory on PATH, after those added before and ahead of the system's. */
void setup_add_path(struct setup *setup, const char *dir);
/* "<volume>/<name>". */
const char *setup_path(const struct setup *setup, enum volume volume, const char *name);
/* Not if the user has set a variable that leads to other code: one that starts with any of these.
 */
bool setup_may_start_warm(const struct setup *setup, const char *const *variables);
