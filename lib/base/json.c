/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/json.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

#include "base/text.h"

DEFINE_CLEANUP(struct json_tokener *, json_tokener_free)

/* The user data of an object or an array that lacks something. */
static char incomplete;

/* NULL is both JSON's null and what json-c's constructors give on failure. */
static struct json_object *note_addition(struct json_object *parent, struct json_object *value,
					 bool added)
{
	if (parent && (!added || (!value && errno == ENOMEM))) {
		json_object_set_userdata(parent, &incomplete, NULL);
		errno = 0;
	}
	if (!added)
		json_object_put(value);
	return added ? value : NULL;
}

struct json_object *json_set(struct json_object *object, const char *key, struct json_object *value)
{
	return note_addition(object, value,
			     object && json_object_object_add(object, key, value) == 0);
}

struct json_object *json_append(struct json_object *array, struct json_object *value)
{
	return note_addition(array, value, array && json_object_array_add(array, value) == 0);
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

bool json_is_whole(struct json_object *value)
{
	struct json_object_iter member;

	if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreachC(value,
					    member) if (!json_is_whole(member.val)) return false;
	}
	for (size_t i = 0; i < json_length(value); i++)
		if (!json_is_whole(json_object_array_get_idx(value, i)))
			return false;
	return json_object_get_userdata(value) != &incomplete;
}

/* json-c leaves out of the text what it has no memory for, and only errno tells. */
static const char *format(struct json_object *value, int flags)
{
	const char *text;

	if (!value || !json_is_whole(value))
		return NULL;
	errno = 0;
	text = json_object_to_json_string_ext(value, flags | JSON_C_TO_STRING_NOSLASHESCAPE);
	return errno == ENOMEM ? NULL : text;
}

const char *json_format(struct json_object *value)
{
	return format(value, JSON_C_TO_STRING_PLAIN);
}

const char *json_format_indented(struct json_object *value)
{
	return format(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

int json_parse(const void *text, size_t size, struct json_object **ret)
{
	_cleanup_(json_tokener_freep) struct json_tokener *tokener = json_tokener_new();
	_cleanup_json_ struct json_object *value = NULL;

	if (!tokener)
		return -ENOMEM;
	errno = 0;
	if (size > 0 && size <= INT_MAX)
		value = json_tokener_parse_ex(tokener, text, (int)size);
	if (errno == ENOMEM)
		return -ENOMEM;
	if (!json_object_is_type(value, json_type_object))
		return -EBADMSG;
	*ret = take_ptr(value);
	return 0;
}
