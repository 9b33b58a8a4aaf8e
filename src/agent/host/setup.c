/* Adding files and variables to the plan. */
#include "agent/host/setup.h"

#include <string.h>

struct plan plan_without_additions(const struct plan *plan)
{
	struct plan bare = *plan;

	bare.grants = NULL;
	bare.files = NULL;
	bare.grant_count = bare.file_count = 0;
	bare.env = bare.path = (struct strings){0};
	return bare;
}

void setup_add(struct setup *setup, struct planned_file file)
{
	struct plan *plan = setup->plan;
	struct planned_file *slot = ARENA_PUSH(setup->arena, plan->files, plan->file_count);

	if (slot)
		*slot = file;
}

void setup_add_file(struct setup *setup, const char *path, enum file_kind kind,
                    struct bytes content)
{
	setup_add(setup, (struct planned_file){path, kind, content});
}

void setup_add_guest_at(struct setup *setup, const char *name, const char *path)
{
	setup_add(setup,
	          (struct planned_file){path, FILE_PLAIN, bytes_of_text(name), .is_guest = true});
}

const char *setup_add_guest(struct setup *setup, const char *name)
{
	const char *path = arena_printf(setup->arena, "%s/%s", setup->plan->guest_dir, name);

	setup_add_guest_at(setup, name, path);
	return path;
}

void setup_add_guest_program(struct setup *setup, const char *name)
{
	const char *path = arena_printf(setup->arena, "%s/%s", setup->plan->guest_dir, name);

	setup_add(setup,
	          (struct planned_file){path, FILE_PROGRAM, bytes_of_text(name), .is_guest = true});
}

void setup_set_env(struct setup *setup, const char *key, const char *value)
{
	strings_put(setup->arena, &setup->plan->env,
	            arena_printf(setup->arena, "%s=%s", key, value));
}

void setup_add_path(struct setup *setup, const char *dir)
{
	if (!strings_has(&setup->plan->path, dir) && !strchr(dir, ':'))
		strings_add(setup->arena, &setup->plan->path, dir);
}

const char *setup_path(const struct setup *setup, enum volume volume, const char *name)
{
	return arena_printf(setup->arena, "%s/%s", setup->plan->volumes[volume], name);
}

static bool sets_any(const struct strings *variables, const char *const *prefixes)
{
	for (size_t i = 0; i < variables->count; i++)
		for (const char *const *prefix = prefixes; *prefix; prefix++)
			if (strncmp(variables->items[i], *prefix, strlen(*prefix)) == 0)
				return true;
	return false;
}

bool setup_may_start_warm(const struct setup *setup, const char *const *variables)
{
	static const char *const of_any_runtime[] = {"HOME=", "LD_", "XDG_", NULL};
	const struct wishes *wishes = &setup->plan->wishes;

	return wishes->warm && !setup->is_other && !sets_any(&wishes->env, of_any_runtime) &&
	       !sets_any(&wishes->env, variables);
}
