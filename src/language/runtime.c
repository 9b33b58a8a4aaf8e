/* What a language's row adds to the plan, apart from grants. */
#include "language/language.h"

#include "base/path.h"
#include "guest/embedded.h"

#include <string.h>

void runtime_add_file(struct runtime *runtime, const char *path, enum file_kind kind,
                      struct bytes content)
{
	struct plan *plan = runtime->plan;
	struct planned_file *file = ARENA_PUSH(runtime->arena, plan->files, plan->file_count);

	if (file)
		*file = (struct planned_file){path, kind, content};
}

struct bytes guest_content(const char *name)
{
	for (const struct embedded_file *file = embedded_files; file->name; file++)
		if (strcmp(file->name, name) == 0)
			return (struct bytes){(const char *)file->data, file->size};
	__builtin_trap();
}

const char *runtime_add_guest(struct runtime *runtime, const char *name)
{
	const char *path = arena_printf(runtime->arena, "%s/%s", runtime->plan->guest_dir, name);

	runtime_add_file(runtime, path, FILE_PLAIN, guest_content(name));
	return path;
}

void runtime_set_env(struct runtime *runtime, const char *key, const char *value)
{
	strings_put(runtime->arena, &runtime->plan->env,
	            arena_printf(runtime->arena, "%s=%s", key, value));
}

void runtime_add_path(struct runtime *runtime, const char *dir)
{
	if (!strings_has(&runtime->plan->path, dir) && !strchr(dir, ':'))
		strings_add(runtime->arena, &runtime->plan->path, dir);
}

const char *runtime_path(const struct runtime *runtime, enum place place, const char *name)
{
	return arena_printf(runtime->arena, "%s/%s", runtime->plan->places[place], name);
}
