/* The fields of a request's JSON. */
#include "frontend/server/e2b/fields.h"

#include "frontend/server/wire/shape.h"

#include <inttypes.h>
#include <string.h>

int e2b_parse_object(json_t **out, struct bytes text, sbx_error *err)
{
	json_error_t fault = {.text = "out of memory"};

	TRY(shape_check(text, err));
	json_auto_t *json = text.size ? json_loadb(text.data, text.size, 0, &fault) : json_object();
	if (!json_is_object(json))
		return fail(err, E2B_BAD_REQUEST, "body: must be a JSON object%s%s",
		            json ? "" : ": ", json ? "" : fault.text);
	*out = json_incref(json);
	return 0;
}

json_t *e2b_field(const json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);

	return json_is_null(value) ? NULL : value;
}

int e2b_read_text(const char **out, const json_t *object, const char *name, sbx_error *err)
{
	const json_t *value = e2b_field(object, name);

	if (value && !json_is_string(value))
		return fail(err, E2B_BAD_REQUEST, "%s: must be a string", name);
	if (value)
		*out = json_string_value(value);
	return 0;
}

int e2b_need_text(const char **out, const json_t *object, const char *name, sbx_error *err)
{
	*out = "";
	TRY(e2b_read_text(out, object, name, err));
	return **out ? 0 : fail(err, E2B_BAD_REQUEST, "%s: must be given", name);
}

int e2b_read_flag(bool *out, const json_t *object, const char *name, sbx_error *err)
{
	const json_t *value = e2b_field(object, name);

	if (value && !json_is_boolean(value))
		return fail(err, E2B_BAD_REQUEST, "%s: must be true or false", name);
	if (value)
		*out = json_is_true(value);
	return 0;
}

int e2b_read_count(uint64_t *out, const json_t *object, const char *name, uint64_t min,
                   uint64_t max, sbx_error *err)
{
	const json_t *value = e2b_field(object, name);
	json_int_t number = json_integer_value(value);

	if (!value)
		return 0;
	if (!json_is_integer(value) || number < (json_int_t)min || number > (json_int_t)max)
		return fail(err, E2B_BAD_REQUEST,
		            "%s: must be a whole number from %" PRIu64 " to %" PRIu64, name, min,
		            max);
	*out = (uint64_t)number;
	return 0;
}

int e2b_read_map(json_t **out, const json_t *object, const char *name, sbx_error *err)
{
	json_t *map = e2b_field(object, name);
	bool is_fit = json_is_object(map);

	if (!map)
		return 0;
	for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
		is_fit &= json_is_string(json_object_iter_value(at));
	if (!is_fit)
		return fail(err, E2B_BAD_REQUEST, "%s: must be an object of strings", name);
	*out = map;
	return 0;
}

static bool is_off(const json_t *value)
{
	return json_is_null(value) || json_is_false(value) ||
	       (json_is_array(value) && json_array_size(value) == 0);
}

static bool asks_for_nothing(json_t *value)
{
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		if (!is_off(json_object_iter_value(at)))
			return false;
	return json_is_object(value) || is_off(value);
}

int e2b_refuse_others(json_t *object, const char *const *known, sbx_error *err)
{
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		const char *const *name = known;

		while (*name && strcmp(*name, json_object_iter_key(at)) != 0)
			name++;
		if (!*name && !asks_for_nothing(json_object_iter_value(at)))
			return fail_unsupported(err, "the setting '%.100s'",
			                        json_object_iter_key(at));
	}
	return 0;
}
