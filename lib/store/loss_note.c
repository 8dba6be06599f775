/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/loss_note.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "store/layout.h"

#define TEXT_SIZE 40 /* ext4 keeps 59 bytes in the inode */

struct note_path {
	char text[PATH_MAX + SESSION_NAME_MAX + 8];
};

/* In the store's own directory, since making another would take a block. */
static struct note_path note_path(const char *store, const char *session)
{
	struct note_path path;

	snprintf(path.text, sizeof(path.text), "%s/lost.%s", store, session);
	return path;
}

int loss_note_write(const char *store, const char *session, const struct loss_note *note)
{
	char text[TEXT_SIZE];

	snprintf(text, sizeof(text), "%" PRIu64 " %d", note->lost, note->cause);
	loss_note_remove(store, session);
	return symlink(text, note_path(store, session).text) < 0 ? negative_errno() : 0;
}

struct loss_note loss_note_read(const char *store, const char *session)
{
	char text[TEXT_SIZE] = {}, *rest;
	struct loss_note note = {};

	if (readlink(note_path(store, session).text, text, sizeof(text) - 1) > 0) {
		note.lost = strtoull(text, &rest, 10);
		note.cause = (int)strtol(rest, NULL, 10);
	}
	return note;
}

void loss_note_remove(const char *store, const char *session)
{
	unlink(note_path(store, session).text);
}
