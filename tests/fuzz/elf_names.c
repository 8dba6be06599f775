/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Any bytes as a binary: its names are looked up, archived, and looked up in the archive. */
#include "symbols/elf_names.h"

#include "fuzz.h"
#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/fingerprint.h"
#include "symbols/symbol_table.h"

static void look_up_all(int fd, size_t size)
{
	struct symbol_table *table;
	struct error err;

	if (!succeeds(symbol_table_load_elf(fd, -1, NULL, &table, &err)))
		return;
	for (uint64_t position = 0; position < size; position += 8) {
		struct symbol found;

		if (!symbol_table_find(table, position, &found))
			continue;
		assert(position - found.start < found.size);
		assert(!found.name || found.name[strlen(found.name)] == 0);
		symbol_table_address(table, position);
	}
	symbol_table_free(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_close_ int fd = fuzz_memory_file(bytes, size), names_fd = fuzz_memory_file("", 0);
	_cleanup_close_ int root_fd = open(".", O_PATH | O_CLOEXEC), debug_fd = -1;
	_cleanup_(elf_file_done) struct elf_file elf = {};
	const struct elf_names names = { .binary = &elf,
					 .is_vdso = size % 2,
					 .yield_to_better = size % 3 };
	struct fingerprint fingerprint;
	struct error err;

	if (!succeeds(elf_file_init(fd, &elf, &err)))
		return 0;
	fuzz_write_file("debug", bytes, size); /* where the seeds' debug link leads */
	fingerprint_take(&elf, &fingerprint);
	debug_fd = debug_file_open(&elf, root_fd, "/input", size % 2);
	look_up_all(fd, size);
	if (elf_names_write(&names, &elf.build_id, names_fd) == 0)
		look_up_all(names_fd, size);
	return 0;
}
