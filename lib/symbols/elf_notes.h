/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* elf_notes.h: build ids in ELF notes. Like perf, this keeps the first 20 bytes of a longer one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/build_id.h"

bool build_id_from_notes(const void *notes, size_t size, struct build_id *ret);
/* For /sys/kernel/notes and /sys/module/NAME/notes/.note.gnu.build-id. -ENODATA without an id. */
int build_id_read_notes(const char *path, struct build_id *ret);
