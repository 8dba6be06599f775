/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"

/* Names longer than this are compared by their start. */
#define DISTANCE_MAX_LENGTH 128

static bool is_shown(uint32_t c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
	bool no_character = (c >= 0xd800 && c <= 0xdfff) || c > 0x10ffff;

	return !control && !breaks_or_reorders && !no_character;
}

/* The length of the UTF-8 character at text if it may be shown, or 0. */
static size_t printable_length(const uint8_t *text)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	uint32_t c = text[0] & (0xff >> (length + 1));

	if (text[0] < 0x80)
		return is_shown(text[0]);
	if (text[0] < 0xc0 || text[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (text[i] & 0x3f);
	}
	return c >= smallest[length] && is_shown(c) ? length : 0;
}

char *text_printable(const char *text)
{
	char *copy = malloc(strlen(text) * 4 + 1), *out = copy;

	if (!copy)
		return NULL;
	while (*text) {
		size_t length = printable_length((const uint8_t *)text);

		if (length)
			out = mempcpy(out, text, length);
		else
			out += sprintf(out, "\\x%02x", (uint8_t)*text);
		text += MAX(length, 1);
	}
	*out = '\0';
	return copy;
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, DISTANCE_MAX_LENGTH),
	       b_length = strnlen(b, DISTANCE_MAX_LENGTH);
	size_t rows[3][DISTANCE_MAX_LENGTH + 1] = {};

	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *second = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			if (i == 0) {
				row[j] = j;
				continue;
			}
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1,
				     above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], second[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}
