/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * loss_note.h: the samples that a session had lost, and no segment counted, when it stopped.
 *
 * That happens when the disk is full, so the note is the target of a symbolic link, which fits in
 * the inode. All of these can wait for the disk.
 */
#pragma once

#include <stdint.h>

struct loss_note {
	uint64_t lost;
	int cause; /* a negative errno */
};

int loss_note_write(const char *store, const char *session, const struct loss_note *note);
/* Zero if there is none. */
struct loss_note loss_note_read(const char *store, const char *session);
void loss_note_remove(const char *store, const char *session);
