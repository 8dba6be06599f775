/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * symbol_homes.h: which of many hosts' archives to read a build's names from. Not thread-safe.
 *
 * An id stands for one build only within one archive, so each host's names must come from its own.
 * But a fleet has mostly the same builds, and equal entries should be loaded once.
 */
#pragma once

#include "base/build_id.h"
#include "profile/interner.h"

/* Zero-initialise it. */
struct symbol_homes {
	struct interner by_archive, by_content;
	struct interner
		sole; /* by id: the only archive that has it so far, whose entry is not hashed */
};

/*
 * Gives the first archive that was seen to have the same entry as this one, or NULL if this one has
 * none. Archives are told apart by address, and must outlive homes. -ENOMEM.
 */
int symbol_homes_find(struct symbol_homes *homes, const char *archive, const struct build_id *id,
		      const char **ret);
void symbol_homes_done(struct symbol_homes *homes);
