/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/elf_file.h"

#include <endian.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/elf_notes.h"

#define HOST_ENCODING (__BYTE_ORDER == __LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)
/* Linked programs have a few dozen of each. */
#define MAX_SEGMENTS 256
#define MAX_SECTIONS 8192
#define MAX_SECTION_NAMES_BYTES MIB

static bool holds(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
	return offset <= elf->size && size <= elf->size - offset;
}

/* With a NUL after them. The caller frees *ret. */
static int read_bytes(const struct elf_file *elf, uint64_t offset, size_t size, void *ret)
{
	_cleanup_free_ char *bytes = NULL;
	int r;

	if (!holds(elf, offset, size))
		return -ENOEXEC;
	bytes = calloc(size + 1, 1);
	if (!bytes)
		return -ENOMEM;
	r = file_pread_all(elf->fd, bytes, size, offset);
	if (r < 0)
		return r;
	*(void **)ret = take_ptr(bytes);
	return 0;
}

static int read_header(struct elf_file *elf, Elf64_Ehdr *ret)
{
	union {
		Elf64_Ehdr wide;
		Elf32_Ehdr narrow;
	} header;
	const uint8_t *ident = header.wide.e_ident;
	int r;

	if (!holds(elf, 0, sizeof(header)))
		return -ENOEXEC;
	r = file_pread_all(elf->fd, &header, sizeof(header), 0);
	if (r < 0)
		return r;
	if (memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != HOST_ENCODING)
		return -ENOEXEC;

	/* The kernel runs a program whose class byte is wrong, going by this size instead. */
	elf->is_64 = ident[EI_CLASS] != ELFCLASS32 || header.wide.e_phentsize == sizeof(Elf64_Phdr);
	elf->type = header.wide.e_type;
	elf->machine = header.wide.e_machine;
	*ret = elf->is_64 ? header.wide :
			    (Elf64_Ehdr){
				    .e_phoff = header.narrow.e_phoff,
				    .e_phnum = header.narrow.e_phnum,
				    .e_shoff = header.narrow.e_shoff,
				    .e_shnum = header.narrow.e_shnum,
				    .e_shstrndx = header.narrow.e_shstrndx,
			    };
	return 0;
}

/* A table of headers, which are held in their 64-bit form whatever the file's class. */
struct table_form {
	size_t wide_size, narrow_size;
	void (*widen)(void *wide, const void *narrow);
};

static void widen_segment(void *wide, const void *narrow)
{
	const Elf32_Phdr *p = narrow;

	*(Elf64_Phdr *)wide = (Elf64_Phdr){ p->p_type,	p->p_flags,  p->p_offset, p->p_vaddr,
					    p->p_paddr, p->p_filesz, p->p_memsz,  p->p_align };
}

static void widen_section(void *wide, const void *narrow)
{
	const Elf32_Shdr *s = narrow;

	*(Elf64_Shdr *)wide =
		(Elf64_Shdr){ s->sh_name, s->sh_type, s->sh_flags, s->sh_addr,	    s->sh_offset,
			      s->sh_size, s->sh_link, s->sh_info,  s->sh_addralign, s->sh_entsize };
}

static const struct table_form segment_form = { sizeof(Elf64_Phdr), sizeof(Elf32_Phdr),
						widen_segment };
static const struct table_form section_form = { sizeof(Elf64_Shdr), sizeof(Elf32_Shdr),
						widen_section };

/* The caller frees *ret. */
static int read_table(const struct elf_file *elf, const struct table_form *form, uint64_t offset,
		      size_t count, void *ret)
{
	_cleanup_free_ char *narrow = NULL;
	char *wide;
	int r;

	if (elf->is_64)
		return read_bytes(elf, offset, count * form->wide_size, ret);
	r = read_bytes(elf, offset, count * form->narrow_size, &narrow);
	if (r < 0)
		return r;
	wide = calloc(count + 1, form->wide_size);
	if (!wide)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		form->widen(wide + i * form->wide_size, narrow + i * form->narrow_size);
	*(void **)ret = wide;
	return 0;
}

static int read_sections(struct elf_file *elf, const Elf64_Ehdr *header)
{
	const Elf64_Shdr *names;
	int r;

	if (header->e_shnum > MAX_SECTIONS || header->e_shstrndx >= header->e_shnum)
		return -ENOEXEC;
	r = read_table(elf, &section_form, header->e_shoff, header->e_shnum, &elf->sections);
	if (r < 0)
		return r;
	names = &elf->sections[header->e_shstrndx];
	if (names->sh_size > MAX_SECTION_NAMES_BYTES)
		return -ENOEXEC;
	r = read_bytes(elf, names->sh_offset, names->sh_size, &elf->section_names);
	if (r < 0)
		return r;
	elf->section_names_size = names->sh_size;
	elf->n_sections = header->e_shnum;

	for (Elf64_Shdr *s = elf->sections; s < elf->sections + elf->n_sections; s++)
		if (s->sh_type != SHT_NOBITS && !holds(elf, s->sh_offset, s->sh_size))
			*s = (Elf64_Shdr){};
	return 0;
}

static bool read_build_id(struct elf_file *elf, uint64_t offset, uint64_t size)
{
	uint8_t notes[KIB];

	size = MIN(size, sizeof(notes));
	return file_pread_all(elf->fd, notes, size, offset) == 0 &&
	       build_id_from_notes(notes, size, &elf->build_id);
}

/* A debug file's segments may point at nothing, and a program needs no sections. */
static void find_build_id(struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section(elf, ".note.gnu.build-id");

	if (section && read_build_id(elf, section->sh_offset, section->sh_size))
		return;
	elf_file_foreach_segment(segment, elf)
		if (segment->p_type == PT_NOTE &&
		    read_build_id(elf, segment->p_offset, segment->p_filesz))
			return;
}

static int read_headers(struct elf_file *elf)
{
	Elf64_Ehdr header;
	int r = read_header(elf, &header);

	if (r < 0)
		return r;
	if (header.e_phnum > MAX_SEGMENTS)
		return -ENOEXEC;
	r = read_table(elf, &segment_form, header.e_phoff, header.e_phnum, &elf->segments);
	if (r < 0)
		return r;
	elf->n_segments = header.e_phnum;

	/* A program runs, and can be unwound, whatever state its section table is in. */
	r = read_sections(elf, &header);
	if (r < 0 && r != -ENOEXEC)
		return r;
	find_build_id(elf);
	return 0;
}

int elf_file_init(int fd, struct elf_file *ret, struct error *err)
{
	struct elf_file elf = { .fd = fd };
	struct stat st;
	int r;

	if (fstat(fd, &st) < 0)
		return error_errno(err, "cannot examine the file");
	elf.size = st.st_size;
	r = read_headers(&elf);
	if (r < 0) {
		elf_file_done(&elf);
		return r == -ENOEXEC ? error_say(err, r, "not an ELF file, or a damaged one") :
				       error_set(err, r, "cannot read the ELF headers");
	}
	*ret = elf;
	return 0;
}

void elf_file_done(struct elf_file *elf)
{
	free(elf->segments);
	free(elf->sections);
	free(elf->section_names);
	*elf = (struct elf_file){ .fd = -1 };
}

const char *elf_file_section_name(const struct elf_file *elf, const Elf64_Shdr *section)
{
	return elf->section_names + MIN(section->sh_name, elf->section_names_size);
}

const Elf64_Shdr *elf_file_section(const struct elf_file *elf, const char *name)
{
	elf_file_foreach_section(section, elf)
		if (section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL &&
		    text_equal(elf_file_section_name(elf, section), name))
			return section;
	return NULL;
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type)
{
	elf_file_foreach_section(section, elf)
		if (section->sh_type == type)
			return section;
	return NULL;
}

const Elf64_Shdr *elf_file_linked_section(const struct elf_file *elf, const Elf64_Shdr *section,
					  uint32_t type)
{
	if (section->sh_link >= elf->n_sections || elf->sections[section->sh_link].sh_type != type)
		return NULL;
	return &elf->sections[section->sh_link];
}

const Elf64_Phdr *elf_file_code_segment(const struct elf_file *elf, uint64_t address)
{
	elf_file_foreach_segment(segment, elf)
		if (elf_segment_is_code(segment) && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

Elf64_Sym elf_file_decode_symbol(const struct elf_file *elf, const void *bytes)
{
	Elf64_Sym wide;
	Elf32_Sym s;

	if (elf->is_64) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&s, bytes, sizeof(s));
	return (Elf64_Sym){ s.st_name, s.st_info, s.st_other, s.st_shndx, s.st_value, s.st_size };
}
