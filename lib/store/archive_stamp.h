/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* archive_stamp.h: which build an entry of the symbol archive stands for, and how much it holds. */
#pragma once

#include "symbols/elf_names.h"
#include "symbols/fingerprint.h"

/* All zero for an entry that nothing has claimed. */
struct archive_stamp {
	bool claimed;
	bool foreign; /* perf made the entry: it has no stamp, and gets none */
	struct fingerprint fingerprint; /* zero for what is not a binary */
	enum names_rank rank;
	bool has_binary;
};

struct archive_stamp archive_stamp_read(int entry_fd);
/* Also marks the entry as used now. Needs no sync: without it a build gets another id. */
int archive_stamp_write(int entry_fd, const struct archive_stamp *stamp);
