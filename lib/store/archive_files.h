/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* archive_files.h: chooses and writes the files that the symbol archive keeps for a binary. */
#pragma once

#include "store/archive_stamp.h"
#include "store/fingerprint_memo.h"
#include "store/symbol_archive.h"

/*
 * Brings an entry up to what the binary can give it, unless the stamp says it is there, and
 * updates the stamp in memory. Returns 1 if it wrote anything. -ESTALE if the binary is no longer
 * the stamp's build.
 */
int archive_files_write(int entry_fd, struct archive_stamp *stamp, enum symbol_archive_kind kind,
			struct fingerprint_memo *memo, const struct archived_file *file,
			const struct elf_file *binary, const struct build_id *id);
