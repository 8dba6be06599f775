/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "excerpt.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define HEAD_BYTES 160
#define ELLIPSIS " ... "
#define TAIL_BYTES 240
/* Shorter words of a secret, such as "Bearer", would blot out ordinary text. */
#define MIN_SECRET_WORD 7

int secret_list_add(struct secret_list *list, char *text)
{
	if (!text || array_reserve(list->texts, list->capacity, list->count + 1) < 0) {
		free(text);
		return -ENOMEM;
	}
	list->texts[list->count++] = text;
	return 0;
}

void secret_list_done(struct secret_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->texts[i]);
	free(list->texts);
	*list = (struct secret_list){};
}

static void blot_out(char *text, size_t size, const char *secret)
{
	size_t length = strlen(secret);

	for (char *at = text; length > 0 && (at = memmem(at, text + size - at, secret, length));)
		at = (char *)memset(at, '*', length) + length;
}

static void keep_words(char *text, size_t size)
{
	char *end = text;

	for (size_t i = 0; i < size; i++) {
		if (isgraph((unsigned char)text[i]) || (unsigned char)text[i] >= 0x80)
			*end++ = text[i];
		else if (end > text && end[-1] != ' ')
			*end++ = ' ';
	}
	end -= end > text && end[-1] == ' ';
	*end = '\0';
}

/* A chain of wrapped errors has its cause at the end. */
static void cut_out_middle(char *text)
{
	size_t length = strlen(text);

	if (length > HEAD_BYTES + TAIL_BYTES + strlen(ELLIPSIS))
		memmove(mempcpy(text + HEAD_BYTES, ELLIPSIS, strlen(ELLIPSIS)),
			text + length - TAIL_BYTES, TAIL_BYTES + 1);
}

char *excerpt_of(const void *bytes, size_t size, const struct secret_list *secrets)
{
	char *text = malloc(size + 1);

	if (!text)
		return NULL;
	memcpy(text, bytes, size);
	for (size_t i = 0; i < secrets->count; i++) {
		const char *last_word = strrchr(secrets->texts[i], ' ');

		blot_out(text, size, secrets->texts[i]);
		if (last_word && strlen(last_word + 1) >= MIN_SECRET_WORD)
			blot_out(text, size, last_word + 1);
	}
	keep_words(text, size);
	cut_out_middle(text);
	return text;
}
