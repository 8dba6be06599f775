/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/elf_notes.h"

#include <elf.h>
#include <errno.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/file.h"

bool build_id_from_notes(const void *notes, size_t size, struct build_id *ret)
{
	struct cursor c = cursor_over(notes, size);

	while (cursor_left(&c) > 0) {
		uint64_t name_size = cursor_u32(&c), value_size = cursor_u32(&c);
		uint32_t type = cursor_u32(&c);
		const void *name = cursor_bytes(&c, ALIGN_UP(name_size, 4));
		const void *value = cursor_bytes(&c, value_size);

		if (c.overrun)
			break;
		if (type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    value_size > 0 && memcmp(name, ELF_NOTE_GNU, name_size) == 0) {
			*ret = (struct build_id){ .size = MIN(value_size, BUILD_ID_MAX) };
			memcpy(ret->bytes, value, ret->size);
			return true;
		}
		cursor_bytes(&c, ALIGN_UP(value_size, 4) - value_size);
	}
	return false;
}

int build_id_read_notes(const char *path, struct build_id *ret)
{
	_cleanup_(buffer_done) struct buffer notes = {};
	int r = file_read(AT_FDCWD, path, 64 * KIB, &notes);

	if (r < 0)
		return r;
	return build_id_from_notes(notes.data, notes.size, ret) ? 0 : -ENODATA;
}
