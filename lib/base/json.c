/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/json.h"

#include <math.h>

#include "base/text.h"

struct json_object *json_set(struct json_object *object, const char *key, struct json_object *value)
{
	if (object && json_object_object_add(object, key, value) == 0)
		return value;
	json_object_put(value);
	return NULL;
}

struct json_object *json_append(struct json_object *array, struct json_object *value)
{
	if (array && json_object_array_add(array, value) == 0)
		return value;
	json_object_put(value);
	return NULL;
}

struct json_object *json_new_text(const char *text)
{
	_cleanup_free_ char *printable = text ? text_printable(text) : NULL;

	return printable ? json_object_new_string(printable) : NULL;
}

void json_set_text(struct json_object *object, const char *key, const char *text)
{
	json_set(object, key, json_new_text(text));
}

void json_set_u64(struct json_object *object, const char *key, uint64_t value)
{
	json_set(object, key, json_object_new_uint64(value));
}

void json_set_bool(struct json_object *object, const char *key, bool value)
{
	json_set(object, key, json_object_new_boolean(value));
}

void json_set_double(struct json_object *object, const char *key, double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%.6g", value);
	json_set(object, key, isfinite(value) ? json_object_new_double_s(value, text) : NULL);
}

struct json_object *json_get(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *value = json_object_object_get(object, key);

	return json_object_is_type(value, type) ? value : NULL;
}

const char *json_get_text(struct json_object *object, const char *key)
{
	return json_object_get_string(json_get(object, key, json_type_string));
}

uint64_t json_get_u64(struct json_object *object, const char *key)
{
	return json_object_get_uint64(json_get(object, key, json_type_int));
}

bool json_get_bool(struct json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

double json_get_double(struct json_object *object, const char *key)
{
	struct json_object *value = json_get(object, key, json_type_double);

	return json_object_get_double(value ? value : json_get(object, key, json_type_int));
}

size_t json_length(struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

const char *json_format(struct json_object *value)
{
	return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}
