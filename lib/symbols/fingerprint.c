/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/fingerprint.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/go_table.h"
#include "symbols/mini_debug.h"

#define BLOCK_BYTES (32 * KIB)
/*
 * Builds whose code differs only between the blocks that are read, while every section, function
 * and name stays in place, get the same names either way.
 */
#define CODE_BYTES (256 * KIB)
#define TABLE_BYTES (256 * MIB)
#define MAX_SECTIONS 64

struct hasher {
	int fd;
	int error;
	uint64_t hash;
};

static void hash_values(struct hasher *hasher, uint64_t first, uint64_t second)
{
	uint64_t values[] = { first, second };

	hasher->hash = XXH3_64bits_withSeed(values, sizeof(values), hasher->hash);
}

/* All of the range if the budget allows, or else blocks spread evenly over it. */
static void hash_range(struct hasher *hasher, uint64_t offset, uint64_t size, uint64_t budget)
{
	uint64_t stride = MAX(size / (budget / BLOCK_BYTES), BLOCK_BYTES);
	uint8_t block[BLOCK_BYTES];

	for (uint64_t at = 0; at < size && !hasher->error; at += stride) {
		size_t length = MIN(size - at, sizeof(block));

		hasher->error = file_pread_all(hasher->fd, block, length, offset + at);
		if (!hasher->error)
			hasher->hash = XXH3_64bits_withSeed(block, length, hasher->hash);
	}
}

static void hash_section(struct hasher *hasher, const Elf64_Shdr *section, uint64_t budget)
{
	if (section)
		hash_range(hasher, section->sh_offset, section->sh_size, budget);
}

static void hash_table(struct hasher *hasher, const struct elf_file *elf, uint32_t type)
{
	const Elf64_Shdr *table = elf_file_section_of_type(elf, type);

	if (!table)
		return;
	hash_values(hasher, type, table->sh_size); /* an empty table is not a missing one */
	hash_section(hasher, table, TABLE_BYTES);
	hash_section(hasher, elf_file_linked_section(elf, table, SHT_STRTAB), TABLE_BYTES);
}

static void hash_code(struct hasher *hasher, const struct elf_file *elf)
{
	size_t n_sections = 0;
	struct go_table go;

	elf_file_foreach_section(section, elf) {
		if (!elf_section_is_code(section) || section->sh_type == SHT_NOBITS ||
		    n_sections++ >= MAX_SECTIONS)
			continue;
		hash_values(hasher, section->sh_addr, section->sh_offset);
		hash_values(hasher, section->sh_size, elf->machine);
		hash_section(hasher, section, CODE_BYTES);
	}
	if (n_sections == 0)
		hash_range(hasher, 0, elf->size, CODE_BYTES);

	/* These say where in the file each name lies. */
	elf_file_foreach_segment(segment, elf)
		if (elf_segment_is_code(segment))
			hash_values(hasher, segment->p_vaddr, segment->p_offset);

	hash_table(hasher, elf, SHT_DYNSYM);
	hash_section(hasher, elf_file_section(elf, ".eh_frame_hdr"), TABLE_BYTES);
	if (go_table_find(elf, &go)) {
		hash_range(hasher, go.names_offset, go.names_size, TABLE_BYTES);
		hash_range(hasher, go.functions_offset, MIN(8 * go.n_functions, go.functions_size),
			   TABLE_BYTES);
	}
}

uint64_t fingerprint_owner(int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return (uid_t)-1;
	return st.st_uid == geteuid() ? 0 : st.st_uid;
}

int fingerprint_take(const struct elf_file *elf, struct fingerprint *ret)
{
	struct hasher code = { .fd = elf->fd }, symbols = code, debug = code;

	hash_code(&code, elf);
	hash_table(&symbols, elf, SHT_SYMTAB);
	hash_section(&debug, elf_file_section(elf, DEBUG_LINK_SECTION), TABLE_BYTES);
	hash_section(&debug, elf_file_section(elf, MINI_DEBUG_SECTION), TABLE_BYTES);
	if (code.error || symbols.error || debug.error)
		return code.error ?: symbols.error ?: debug.error;
	*ret = (struct fingerprint){ code.hash, symbols.hash, debug.hash,
				     fingerprint_owner(elf->fd) };
	return 0;
}

static bool agree(uint64_t a, uint64_t b)
{
	return a == b || a == 0 || b == 0;
}

static bool may_supply(const struct fingerprint *from, const struct fingerprint *to)
{
	bool adds_names = (from->symbols && !to->symbols) || (from->debug && !to->debug);

	return !adds_names || from->owner == 0 || from->owner == to->owner;
}

bool fingerprint_matches(const struct fingerprint *a, const struct fingerprint *b)
{
	return a->code == b->code && agree(a->symbols, b->symbols) && agree(a->debug, b->debug) &&
	       may_supply(a, b) && may_supply(b, a);
}

void fingerprint_merge(struct fingerprint *fingerprint, const struct fingerprint *other)
{
	fingerprint->symbols = fingerprint->symbols ?: other->symbols;
	fingerprint->debug = fingerprint->debug ?: other->debug;
	if (fingerprint->owner != other->owner)
		fingerprint->owner = 0;
}

struct build_id build_id_from_hash(const void *bytes, size_t size)
{
	/* The ending, 6b656570 in hexadecimal, lets a person see that no linker made this id. */
	static const uint8_t ending[] = { 'k', 'e', 'e', 'p' };
	struct build_id id = { .size = BUILD_ID_MAX };
	XXH128_canonical_t hash;

	XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, size));
	memcpy(id.bytes, &hash, sizeof(hash));
	memcpy(id.bytes + sizeof(hash), ending, sizeof(ending));
	return id;
}
