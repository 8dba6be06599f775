/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/debug_file.h"

#include <limits.h>
#include <lzma.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/untrusted_file.h"
#include "symbols/elf_file.h"
#include "symbols/file_window.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES GIB

struct search {
	const struct elf_file *binary;
	int root_fd;
	uid_t owner;
	bool trust_id;
	char link_name[NAME_MAX + 1]; /* empty without a debug link */
	uint32_t link_crc;
};

static void read_link(struct search *search)
{
	const Elf64_Shdr *section = elf_file_section(search->binary, DEBUG_LINK_SECTION);
	char bytes[sizeof(search->link_name) + sizeof(uint32_t)];
	struct cursor c;
	const char *name;

	if (!section || section->sh_size > sizeof(bytes) ||
	    file_pread_all(search->binary->fd, bytes, section->sh_size, section->sh_offset) < 0)
		return;
	c = cursor_over(bytes, section->sh_size);
	name = cursor_string(&c);
	if (!name || strchr(name, '/'))
		return;
	cursor_bytes(&c, 3 - strlen(name) % 4);
	search->link_crc = cursor_u32(&c);
	if (!c.overrun)
		memcpy(search->link_name, name, strlen(name) + 1);
}

static bool has_crc(const struct elf_file *file, uint32_t wanted)
{
	struct file_window window;
	uint32_t crc = 0;

	if (file->size > MAX_CHECKSUMMED_BYTES)
		return false;
	file_window_init(&window, file->fd, 0, file->size);
	for (uint64_t at = 0; at < file->size && !window.error; at += FILE_WINDOW_BYTES) {
		struct cursor c = file_window_at(&window, at, FILE_WINDOW_BYTES);

		crc = lzma_crc32(c.next, cursor_left(&c), crc);
	}
	return !window.error && crc == wanted;
}

/* A debug file keeps the address and size of every section. */
static bool has_same_text(const struct elf_file *binary, const struct elf_file *debug)
{
	const Elf64_Shdr *text = elf_file_section(binary, ".text");

	elf_file_foreach_section(section, debug)
		if (text && section->sh_addr == text->sh_addr && section->sh_size == text->sh_size)
			return true;
	return !text;
}

static bool belongs(const struct search *search, const struct elf_file *debug)
{
	const struct elf_file *binary = search->binary;

	if (debug->is_64 != binary->is_64 || !elf_file_section_of_type(debug, SHT_SYMTAB) ||
	    memcmp(&debug->build_id, &binary->build_id, sizeof(struct build_id)) != 0 ||
	    !has_same_text(binary, debug))
		return false;
	return search->trust_id || (search->link_name[0] && has_crc(debug, search->link_crc));
}

static _printf_(2, 3) int try_path(const struct search *search, const char *format, ...)
{
	_cleanup_(elf_file_done) struct elf_file debug = {};
	_cleanup_close_ int fd = -1;
	char path[PATH_MAX];
	struct stat st;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length >= PATH_MAX)
		return -ENOENT;

	fd = untrusted_file_open(search->root_fd, path, UNTRUSTED_FOLLOW_LINKS, &st);
	if (fd < 0 || (st.st_uid != search->owner && !(st.st_mode & S_IROTH)) ||
	    elf_file_init(fd, &debug, NULL) < 0 || !belongs(search, &debug))
		return -ENOENT;
	return take_fd(fd);
}

int debug_file_open(const struct elf_file *binary, int root_fd, const char *path, bool trust_id)
{
	struct search search = { .binary = binary, .root_fd = root_fd, .trust_id = trust_id };
	struct build_id_text id = build_id_format(&binary->build_id);
	const char *slash = strrchr(path, '/'), *name = search.link_name;
	int length = slash ? slash - path : 0, fd = -ENOENT;
	struct stat st;

	if (root_fd < 0 || fstat(binary->fd, &st) < 0)
		return -ENOENT;
	search.owner = st.st_uid;
	read_link(&search);

	if (binary->build_id.size > 0)
		fd = try_path(&search, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id.text, id.text + 2);
	if (fd < 0 && *name)
		fd = try_path(&search, "%.*s/%s", length, path, name);
	if (fd < 0 && *name)
		fd = try_path(&search, "%.*s/.debug/%s", length, path, name);
	if (fd < 0 && *name)
		fd = try_path(&search, DEBUG_ROOT "%.*s/%s", length, path, name);
	return fd;
}
