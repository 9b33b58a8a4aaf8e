/* From the library's table of options to flags. The library parses and checks their values. */
#include "frontend/common/option_flags.h"

#include "base/buffer.h"

#include <string.h>

static bool has_type(const sbx_option *option, const char *type)
{
	return strcmp(option->type, type) == 0;
}

static bool is_on_at_first(const sbx_option *option)
{
	return option->initial && strcmp(option->initial, "true") == 0;
}

static bool turns_off(const sbx_option *option)
{
	return has_type(option, "switch") && is_on_at_first(option);
}

const char *option_flag_name(struct arena *arena, const sbx_option *option)
{
	char *name =
		(char *)arena_printf(arena, "%s%s", turns_off(option) ? "no-" : "", option->name);

	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
	return name;
}

static const char *help_of(struct arena *arena, const sbx_option *option)
{
	if (has_type(option, "list") || has_type(option, "map"))
		return arena_printf(arena, "+ %s", option->help);
	if (option->initial && option->value_name)
		return arena_printf(arena, "%s (default: %s)", option->help, option->initial);
	return option->help;
}

const struct flag *option_flags(struct arena *arena)
{
	struct flag *flags = NULL, *flag;
	const sbx_option *option;
	size_t count = 0;

	for (size_t i = 0; (option = sbx_option_at(i)); i++) {
		const char *name = option_flag_name(arena, option);

		if (option->help && (flag = ARENA_PUSH(arena, flags, count)))
			*flag = (struct flag){name, option->value_name,
			                      .help = help_of(arena, option), .option = option};
		if (option->help && option->value_name && is_on_at_first(option) &&
		    (flag = ARENA_PUSH(arena, flags, count)))
			*flag = (struct flag){arena_printf(arena, "no-%s", name),
			                      .help = arena_printf(arena, "--%s false", name),
			                      .option = option};
	}
	return arena->failed ? NULL : flags;
}

static int put_pair(sbx_config *config, const char *option, const struct setting *setting,
                    sbx_error *err)
{
	const char *equals = strchr(setting->value, '=');

	if (!equals || equals == setting->value)
		return fail(err, SBX_EINVAL, "--%s takes %s, not '%s'", setting->flag->name,
		            setting->flag->value_name, setting->value);
	AUTO_FREE char *key = strndup(setting->value, (size_t)(equals - setting->value));
	if (!key)
		return fail_memory(err);
	return sbx_config_put(config, option, key, equals + 1, err);
}

int option_flag_apply(sbx_config *config, const struct setting *setting, sbx_error *err)
{
	const sbx_option *option = setting->flag->option;

	if (has_type(option, "list"))
		return sbx_config_add(config, option->name, setting->value, err);
	if (has_type(option, "map"))
		return put_pair(config, option->name, setting, err);
	if (!setting->flag->value_name)
		return sbx_config_set(config, option->name,
		                      is_on_at_first(option) ? "false" : "true", err);
	return sbx_config_set(config, option->name, setting->value, err);
}
