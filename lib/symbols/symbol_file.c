/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/symbol_file.h"

#include <endian.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

#define FLUSH_BYTES (63 * KIB)
#define MAX_RANGES_BYTES (4 * MIB)
#define TEXT_SECTION 1

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_NONE
#endif

/* A run of the string table, from a file, or from our own names if fd is -1. */
struct piece {
	int fd;
	uint64_t offset, size;
};

/* What follows the symbols and their strings, built in memory. */
struct trailer {
	uint64_t offset; /* in the file */
	struct buffer bytes, sections, section_names;
};

void symbol_file_init(struct symbol_file *file, int fd)
{
	*file = (struct symbol_file){ .fd = fd, .n_symbols = 1 };
	buffer_add_zeros(&file->symbols, sizeof(Elf64_Ehdr) + sizeof(Elf64_Sym));
	symbol_file_add_name(file, "");
}

void symbol_file_done(struct symbol_file *file)
{
	buffer_done(&file->symbols);
	buffer_done(&file->names);
	buffer_done(&file->pieces);
	buffer_done(&file->ranges);
}

static void fail(struct symbol_file *file, int code)
{
	file->error = file->error ?: code;
}

static uint32_t add_piece(struct symbol_file *file, struct piece piece)
{
	struct piece *pieces = (struct piece *)file->pieces.data;
	size_t n = file->pieces.size / sizeof(piece);
	uint32_t start = file->strings_size;

	if (piece.size > SYMBOL_FILE_MAX_STRINGS_BYTES - start) {
		fail(file, -EFBIG);
		return 0;
	}
	file->strings_size += piece.size;
	if (n > 0 && piece.fd < 0 && pieces[n - 1].fd < 0)
		pieces[n - 1].size += piece.size;
	else
		buffer_add(&file->pieces, &piece, sizeof(piece));
	return start;
}

uint32_t symbol_file_add_strings(struct symbol_file *file, int fd, uint64_t offset, uint64_t size)
{
	uint32_t start = add_piece(file, (struct piece){ fd, offset, size });

	symbol_file_add_name(file, ""); /* in case the last string lacks its end */
	return start;
}

uint32_t symbol_file_add_name(struct symbol_file *file, const char *name)
{
	struct piece piece = { .fd = -1, .offset = file->names.size, .size = strlen(name) + 1 };

	buffer_add(&file->names, name, piece.size);
	return add_piece(file, piece);
}

static void write_out(struct symbol_file *file, struct buffer *bytes)
{
	if (bytes->failed)
		fail(file, -ENOMEM);
	if (!file->error)
		fail(file, file_write_all(file->fd, bytes->data, bytes->size));
	bytes->size = 0;
}

void symbol_file_add(struct symbol_file *file, uint64_t address, uint64_t size, uint8_t binding,
		     uint32_t name)
{
	Elf64_Sym symbol = {
		name, ELF64_ST_INFO(binding, STT_FUNC), 0, TEXT_SECTION, address, size
	};

	if (file->n_symbols++ >= SYMBOL_FILE_MAX_SYMBOLS)
		fail(file, -EFBIG);
	buffer_add(&file->symbols, &symbol, sizeof(symbol));
	if (file->symbols.size >= FLUSH_BYTES)
		write_out(file, &file->symbols);
}

void symbol_file_add_range(struct symbol_file *file, struct function_range range)
{
	if (file->ranges.size < MAX_RANGES_BYTES)
		buffer_add(&file->ranges, &range, sizeof(range));
}

static void write_strings(struct symbol_file *file)
{
	const struct piece *pieces = (const struct piece *)file->pieces.data;

	if (file->pieces.failed || file->names.failed)
		fail(file, -ENOMEM);
	for (size_t i = 0; i < file->pieces.size / sizeof(*pieces) && !file->error; i++) {
		const struct piece *p = &pieces[i];

		fail(file, p->fd < 0 ?
				   file_write_all(file->fd, file->names.data + p->offset, p->size) :
				   file_copy(file->fd, p->fd, p->offset, p->size));
	}
}

static void trailer_done(struct trailer *trailer)
{
	buffer_done(&trailer->bytes);
	buffer_done(&trailer->sections);
	buffer_done(&trailer->section_names);
}

/* Gives the offset in the file of the bytes, which it aligns there. */
static uint64_t add_bytes(struct trailer *trailer, const void *bytes, size_t size)
{
	uint64_t end = trailer->offset + trailer->bytes.size, start = ALIGN_UP(end, 8);

	buffer_add_zeros(&trailer->bytes, start - end);
	buffer_add(&trailer->bytes, bytes, size);
	return start;
}

/* Gives the section's number. */
static uint32_t add_section(struct trailer *trailer, const char *name, Elf64_Shdr section)
{
	section.sh_name = trailer->section_names.size;
	buffer_add(&trailer->section_names, name, strlen(name) + 1);
	buffer_add(&trailer->sections, &section, sizeof(section));
	return trailer->sections.size / sizeof(section) - 1;
}

/* Adds the program headers and the sections that stand for the code. */
static void add_layout(struct trailer *trailer, const struct symbol_file_header *header,
		       Elf64_Ehdr *ehdr)
{
	static const Elf64_Phdr identity = { PT_LOAD, PF_R | PF_X, .p_memsz = INT64_MAX };
	const Elf64_Phdr *segments = header->segments ?: &identity;
	Elf64_Shdr text = { .sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR };

	ehdr->e_phoff = add_bytes(trailer, NULL, 0);
	for (size_t i = 0; i < (header->segments ? header->n_segments : 1); i++) {
		if (segments[i].p_type != PT_LOAD)
			continue;
		add_bytes(trailer, &segments[i], sizeof(*segments));
		ehdr->e_phnum++;
		if ((segments[i].p_flags & PF_X) && segments[i].p_memsz > text.sh_size) {
			text.sh_addr = segments[i].p_vaddr;
			text.sh_offset = segments[i].p_offset;
			text.sh_size = segments[i].p_memsz;
		}
	}
	add_section(trailer, "", (Elf64_Shdr){});
	for (size_t i = 0; i < MAX(header->n_sections, 1); i++)
		add_section(trailer, ".text", text);
}

static void add_build_id(struct trailer *trailer, const struct build_id *id)
{
	struct {
		Elf64_Nhdr header;
		char owner[sizeof(ELF_NOTE_GNU)];
		uint8_t id[BUILD_ID_MAX];
	} note = { { sizeof(note.owner), id->size, NT_GNU_BUILD_ID }, ELF_NOTE_GNU, {} };
	size_t size = sizeof(note) - sizeof(note.id) + ALIGN_UP(id->size, 4);

	memcpy(note.id, id->bytes, sizeof(note.id));
	add_section(trailer, ".note.gnu.build-id",
		    (Elf64_Shdr){ .sh_type = SHT_NOTE,
				  .sh_offset = add_bytes(trailer, &note, size),
				  .sh_size = size,
				  .sh_addralign = 4 });
}

static void add_tables(struct trailer *trailer, const struct symbol_file *file, bool partial)
{
	Elf64_Shdr symbols = {
		.sh_type = SHT_SYMTAB,
		.sh_offset = sizeof(Elf64_Ehdr),
		.sh_size = (uint64_t)file->n_symbols * sizeof(Elf64_Sym),
		.sh_info = 1,
		.sh_addralign = 8,
		.sh_entsize = sizeof(Elf64_Sym),
	};

	symbols.sh_link =
		add_section(trailer, ".strtab",
			    (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					  .sh_offset = symbols.sh_offset + symbols.sh_size,
					  .sh_size = file->strings_size });
	if (!partial) {
		add_section(trailer, ".symtab", symbols);
		/*
		 * Without a .dynsym here, perf would go on to the binary, if it is still there, and
		 * lay its guesses at the PLT over our names.
		 */
		symbols.sh_size = sizeof(Elf64_Sym);
		symbols.sh_offset = add_bytes(trailer, &(Elf64_Sym){}, symbols.sh_size);
	}
	symbols.sh_type = SHT_DYNSYM;
	add_section(trailer, ".dynsym", symbols);
	add_section(trailer, SYMBOL_FILE_RANGES,
		    (Elf64_Shdr){
			    .sh_type = SHT_PROGBITS,
			    .sh_offset = add_bytes(trailer, file->ranges.data, file->ranges.size),
			    .sh_size = file->ranges.size,
		    });
}

static void add_section_table(struct trailer *trailer, Elf64_Ehdr *ehdr)
{
	static const char name[] = ".shstrtab";
	struct buffer *names = &trailer->section_names;

	ehdr->e_shstrndx = add_section(trailer, name,
				       (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						     .sh_offset = add_bytes(trailer, NULL, 0),
						     .sh_size = names->size + sizeof(name) });
	ehdr->e_shnum = ehdr->e_shstrndx + 1;
	add_bytes(trailer, names->data, names->size);
	ehdr->e_shoff = add_bytes(trailer, trailer->sections.data, trailer->sections.size);
}

int symbol_file_finish(struct symbol_file *file, const struct symbol_file_header *header)
{
	_cleanup_(trailer_done) struct trailer trailer = {
		.offset = sizeof(Elf64_Ehdr) + (uint64_t)file->n_symbols * sizeof(Elf64_Sym) +
			  file->strings_size,
	};
	Elf64_Ehdr ehdr = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			     __BYTE_ORDER == __LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB,
			     EV_CURRENT },
		.e_type = header->is_module ? ET_REL : ET_DYN,
		.e_machine = header->machine ?: HOST_MACHINE,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_shentsize = sizeof(Elf64_Shdr),
	};

	write_out(file, &file->symbols);
	write_strings(file);

	add_layout(&trailer, header, &ehdr);
	add_build_id(&trailer, &header->id);
	add_tables(&trailer, file, header->partial);
	add_section_table(&trailer, &ehdr);
	if (file->ranges.failed || trailer.sections.failed || trailer.section_names.failed)
		fail(file, -ENOMEM);
	write_out(file, &trailer.bytes);

	if (!file->error && lseek(file->fd, 0, SEEK_SET) < 0)
		return negative_errno();
	return file->error ?: file_write_all(file->fd, &ehdr, sizeof(ehdr));
}
