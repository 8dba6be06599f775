/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * json.h: short ways to build and read json-c objects.
 *
 * The builders accept a NULL parent and drop what they cannot allocate, so that a tree is built
 * without a check at each step: formatting it then fails. The readers yield zero or NULL for a
 * missing or mistyped member.
 */
#pragma once

#include <json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(struct json_object *, json_object_put)
#define _cleanup_json_ _cleanup_(json_object_putp)

/* Both take ownership of value, and return it borrowed, or NULL. */
struct json_object *json_set(struct json_object *object, const char *key,
			     struct json_object *value);
struct json_object *json_append(struct json_object *array, struct json_object *value);

/* A string that has passed through text_printable(). NULL, which is JSON's null, for NULL. */
struct json_object *json_new_text(const char *text);
void json_set_text(struct json_object *object, const char *key, const char *text);
void json_set_u64(struct json_object *object, const char *key, uint64_t value);
void json_set_bool(struct json_object *object, const char *key, bool value);
/* Printed with six significant digits; null unless finite. */
void json_set_double(struct json_object *object, const char *key, double value);

/* Borrowed from object. */
struct json_object *json_get(struct json_object *object, const char *key, enum json_type type);
const char *json_get_text(struct json_object *object, const char *key);
uint64_t json_get_u64(struct json_object *object, const char *key);
bool json_get_bool(struct json_object *object, const char *key);
double json_get_double(struct json_object *object, const char *key);
/* 0 for anything but an array. */
size_t json_length(struct json_object *array);

/* Whether the builders have dropped nothing from the tree. */
bool json_is_whole(struct json_object *value);
/* Borrowed until value changes. NULL for NULL, or if memory ran out, now or in building. */
const char *json_format(struct json_object *value);
const char *json_format_indented(struct json_object *value);
/* -EBADMSG unless the text starts with an object, which the caller then owns; or -ENOMEM. */
int json_parse(const void *text, size_t size, struct json_object **ret);
