/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "labels.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

int label_check_value(const char *value, struct error *err)
{
	_cleanup_free_ char *printable = text_printable(value);

	if (!*value || strlen(value) > LABEL_VALUE_MAX || !text_equal(printable, value))
		return error_say(err, -EINVAL, "expected a value of 1 to %d bytes of UTF-8 text",
				 LABEL_VALUE_MAX);
	return 0;
}

int label_parse(const char *text, struct label *ret, struct error *err)
{
	size_t length = strspn(text, NAME_CHARACTERS);
	const char *value = text + length + strspn(text + length, " \t");
	char quote;
	int r;

	if (!isalpha((unsigned char)*text) || length > LABEL_NAME_MAX || !*value ||
	    !strchr("=:", *value))
		return error_say(
			err, -EINVAL,
			"expected NAME=VALUE, the name being a letter and then letters, digits, '_' or '.'");
	value += 1 + strspn(value + 1, " \t");
	r = label_check_value(value, err);
	if (r < 0)
		return r;
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)length, text);

	length = strlen(value);
	quote = *value;
	if (strchr("\"'", quote) && length > 2 && value[length - 1] == quote) {
		value++;
		length -= 2;
	} else if (strchr(value, '=')) {
		return error_say(err, -EINVAL,
				 "give each label a line of its own, or put the value in quotes");
	}
	snprintf(ret->value, sizeof(ret->value), "%.*s", (int)length, value);
	return 0;
}

int label_check(const char *text, struct error *err)
{
	struct label label;

	return label_parse(text, &label, err);
}

static bool names_agree(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (*a != *b && !(strchr("._", *a) && strchr("._", *b)))
			return false;
	return *a == *b;
}

void label_set_add(struct label_set *set, const char *name, const char *value)
{
	struct label *label = &set->items[set->count];

	for (size_t i = 0; i < set->count; i++)
		if (names_agree(set->items[i].name, name))
			return;
	if (!*value)
		return;
	snprintf(label->name, sizeof(label->name), "%s", name);
	snprintf(label->value, sizeof(label->value), "%s", value);
	set->count++;
}

static const char *respell(const char *name, const char *const own_names[static N_OWN_LABELS])
{
	for (size_t i = 0; i < N_OWN_LABELS; i++)
		if (names_agree(name, own_names[i]))
			return own_names[i];
	return name;
}

void label_set_add_given(struct label_set *set, const struct section *section,
			 const char *const own_names[static N_OWN_LABELS])
{
	for (size_t i = MAX_GIVEN_LABELS; i-- > 0;) {
		const char *text = section_item(section, "label", i);
		struct label label;

		if (text && label_parse(text, &label, NULL) == 0)
			label_set_add(set, respell(label.name, own_names), label.value);
	}
}
