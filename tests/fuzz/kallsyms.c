/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's list of symbols, as a bundle from another host may hold it. */
#include "symbols/kallsyms.h"

#include "fuzz.h"
#include "process/kernel_map.h"
#include "symbols/symbol_table.h"

static int look_up(void *table, const struct kernel_symbol *listed)
{
	struct symbol found;
	uint64_t position;

	if (symbol_table_find(table, listed->address, &found))
		assert(found.name[0] && listed->address - found.start < found.size);
	symbol_table_position_of(table, listed->name, &position);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(kernel_map_done) struct kernel_map map = {};
	struct symbol_table *table = NULL;
	struct error err;

	fuzz_write_file("kallsyms", bytes, size);
	kernel_map_load(&map, "kallsyms");
	if (succeeds(symbol_table_load_kallsyms("kallsyms", &table, &err)))
		assert(kallsyms_visit("kallsyms", look_up, table, NULL) == 0);
	symbol_table_free(table);
	return 0;
}
