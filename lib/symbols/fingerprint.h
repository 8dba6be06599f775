/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* fingerprint.h: tells builds apart by content, reading little more than their symbol tables. */
#pragma once

#include "symbols/elf_file.h"

/* Stored in archives: a change in how it is taken gives known builds new entries. */
struct fingerprint {
	uint64_t code; /* what strip leaves alone */
	uint64_t symbols; /* .symtab; 0 without */
	uint64_t debug; /* the debug link and MiniDebugInfo; 0 without */
	uint64_t owner; /* the user who can have written the names; see fingerprint_owner() */
};

/* A file's user, or 0 if that is root or ourselves, whose names are good for everyone. */
uint64_t fingerprint_owner(int fd);
int fingerprint_take(const struct elf_file *elf, struct fingerprint *ret);

/*
 * Whether both can be copies of one build, stripped or not, and neither has names that a mere user
 * would then supply for somebody else's copy.
 */
bool fingerprint_matches(const struct fingerprint *a, const struct fingerprint *b);
/* Fills in what only the other copy has. What two owners share is neither's any more. */
void fingerprint_merge(struct fingerprint *fingerprint, const struct fingerprint *other);

/* A build id made from any bytes. */
struct build_id build_id_from_hash(const void *bytes, size_t size);
