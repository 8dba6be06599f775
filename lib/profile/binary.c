/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/binary.h"

#include <libgen.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "base/untrusted_file.h"
#include "process/file_locator.h"
#include "profile/debuginfod.h"
#include "profile/demangle.h"
#include "profile/jit_map.h"
#include "profile/source_lines.h"
#include "store/cache_layout.h"
#include "store/layout.h"
#include "store/symbol_archive.h"
#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/elf_notes.h"
#include "symbols/kallsyms.h"
#include "symbols/symbol_file.h"
#include "unwind/unwind_table.h"

/* Its .build-id folder is laid out much like an archive's, with files in place of entries. */
#define SYSTEM_DEBUG_FILES "/usr/lib/debug"

void symbol_search_add(struct symbol_search *search, const char *directory)
{
	_cleanup_free_ char *path = realpath(directory, NULL);

	for (size_t i = 0; i < search->n_archives; i++)
		if (text_equal(search->archives[i], path))
			return;
	if (path && search->n_archives < SYMBOL_SEARCH_MAX_ARCHIVES)
		search->archives[search->n_archives++] = take_ptr(path);
}

static void add_below(struct symbol_search *search, const char *directory, const char *name)
{
	char path[PATH_MAX];

	if (directory && snprintf(path, sizeof(path), "%s/%s", directory, name) < PATH_MAX)
		symbol_search_add(search, path);
}

void symbol_search_add_usual(struct symbol_search *search, const struct selection *selection)
{
	for (size_t i = 0; i < selection->n_files; i++) {
		_cleanup_free_ char *path = realpath(selection->files[i], NULL);

		/* It may be of an unpacked bundle. */
		add_below(search, path ? dirname(path) : NULL, STORE_SYMBOLS);
	}
	add_below(search, store_directory(selection->state_dir), STORE_SYMBOLS);
	add_below(search, getenv("HOME"), ".debug");
}

void symbol_search_done(struct symbol_search *search)
{
	for (size_t i = 0; i < search->n_archives; i++)
		free(search->archives[i]);
	debuginfod_free(search->debuginfod);
}

static int open_root(void)
{
	return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The vDSO is in no file, but every process of our word size has the one that we have. */
static int open_path(const char *path)
{
	_cleanup_close_ int root_fd = open_root();
	struct file_stamp stamp;
	struct stat st;

	if (text_equal(path, VDSO_PATH))
		return file_locator_find(&(struct file_locator){ .path = path }, &stamp);
	return path[0] == '/' ? untrusted_file_open(root_fd, path, UNTRUSTED_FOLLOW_LINKS, &st) :
				-ENOENT;
}

/* Opens an ELF file of the binary's build that has the section, unless that is NULL. */
static int open_build(const struct binary *binary, const char *path, const char *section)
{
	_cleanup_(elf_file_done) struct elf_file elf = {};
	_cleanup_close_ int fd = open_path(path);

	if (fd < 0 || elf_file_init(fd, &elf, NULL) < 0 ||
	    (binary->id.size && memcmp(&elf.build_id, &binary->id, sizeof(binary->id)) != 0) ||
	    (section && !elf_file_section(&elf, section)))
		return -ENOENT;
	return take_fd(fd);
}

int binary_open_original(const struct binary *binary)
{
	return open_build(binary, binary->path, NULL);
}

static int open_separate_debug_file(const struct binary *binary)
{
	_cleanup_(elf_file_done) struct elf_file elf = {};
	_cleanup_close_ int root_fd = open_root(), fd = binary_open_original(binary);

	if (fd < 0 || elf_file_init(fd, &elf, NULL) < 0)
		return -ENOENT;
	return debug_file_open(&elf, root_fd, binary->path, elf.build_id.size > 0);
}

static int open_in_archive(const struct binary *binary, const char *archive, const char *section)
{
	static const char *const names[] = { CACHE_DEBUG, CACHE_ELF, CACHE_VDSO };
	struct build_id_text id = build_id_format(&binary->id);
	char path[PATH_MAX];
	int fd;

	if (binary->id.size == 0)
		return -ENOENT;
	snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s.debug", archive, id.text, id.text + 2);
	fd = open_build(binary, path, section);
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(names); i++)
		if (cache_entry_path(archive, &binary->id, names[i], path) == 0)
			fd = open_build(binary, path, section);
	return fd;
}

static int open_with_section(const struct binary *binary, const struct symbol_search *search,
			     const char *section)
{
	int fd = open_build(binary, binary->path, section);

	if (fd < 0 && binary->home)
		fd = open_in_archive(binary, binary->home, section);
	for (size_t i = 0; fd < 0 && i < search->n_archives; i++)
		fd = open_in_archive(binary, search->archives[i], section);
	return fd;
}

static int open_debug_info(const struct binary *binary, const struct symbol_search *search)
{
	int fd = open_with_section(binary, search, ".debug_info");

	if (fd < 0)
		fd = open_in_archive(binary, SYSTEM_DEBUG_FILES, ".debug_info");
	if (fd < 0)
		fd = open_separate_debug_file(binary);
	if (fd < 0 && search->debuginfod && binary->id.size > 0)
		fd = debuginfod_fetch(search->debuginfod, &binary->id);
	return fd;
}

static void load_lean(struct binary *binary, const char *archive)
{
	char path[PATH_MAX];
	_cleanup_close_ int fd = cache_entry_path(archive, &binary->id, CACHE_ELF, path) ?:
					 open_build(binary, path, SYMBOL_FILE_RANGES);

	if (fd >= 0 && symbol_table_load_lean(fd, demangle, &binary->symbols) == 0)
		binary->archive = archive;
}

static void load_from_archive(struct binary *binary, const char *directory)
{
	struct symbol_archive *archive = NULL;
	int r = symbol_archive_new(directory, SYMBOL_ARCHIVE_NAMES, &archive, NULL);

	if (r == 0)
		r = symbol_archive_load(archive, &binary->id, demangle, &binary->symbols, NULL);
	if (r == 0)
		binary->archive = directory;
	binary->short_of_memory |= r == -ENOMEM;
	symbol_archive_free(archive);
}

static void load_original(struct binary *binary)
{
	_cleanup_close_ int fd = binary_open_original(binary);
	_cleanup_close_ int debug_fd = open_separate_debug_file(binary);

	if (fd >= 0)
		binary->short_of_memory |= symbol_table_load_elf(fd, MAX(debug_fd, -1), demangle,
								 &binary->symbols, NULL) == -ENOMEM;
}

static bool is_running_kernel(const struct binary *binary)
{
	struct build_id running;

	if (binary->kind != BINARY_KERNEL || binary->id.size == 0)
		return binary->kind == BINARY_KERNEL && text_equal(binary->path, KERNEL_NAME);
	return build_id_read_notes("/sys/kernel/notes", &running) == 0 &&
	       memcmp(&running, &binary->id, sizeof(running)) == 0;
}

const struct symbol_table *binary_symbols(struct binary *binary, const struct symbol_search *search)
{
	if (binary->searched_symbols)
		return binary->symbols;
	binary->searched_symbols = true;
	for (size_t i = 0;
	     search->is_lean && binary->id.size > 0 && !binary->symbols && i < search->n_archives;
	     i++)
		load_lean(binary, search->archives[i]);
	if (binary->symbols)
		return binary->symbols;

	if (binary->home)
		load_from_archive(binary, binary->home);
	/* Before the other archives, where perf's copy may be that of an earlier boot. */
	if (!binary->symbols && is_running_kernel(binary))
		binary->short_of_memory |=
			symbol_table_load_kallsyms(KALLSYMS_PATH, &binary->symbols, NULL) ==
			-ENOMEM;
	for (size_t i = 0; !binary->symbols && binary->id.size > 0 && i < search->n_archives; i++)
		load_from_archive(binary, search->archives[i]);
	if (!binary->symbols && binary->kind == BINARY_USER)
		load_original(binary);
	if (!binary->symbols && binary->id.size == 0)
		binary->jit = jit_map_new(binary->path);
	return binary->symbols;
}

struct source_lines *binary_lines(struct binary *binary, const struct symbol_search *search)
{
	if (!binary->searched_lines && search->lines && binary->kind == BINARY_USER) {
		int fd = open_debug_info(binary, search);

		binary->lines = fd < 0 ? NULL : source_lines_new(fd);
	}
	binary->searched_lines = true;
	return binary->lines;
}

struct unwind_table *binary_rules(struct binary *binary, const struct symbol_search *search)
{
	if (!binary->searched_rules) {
		_cleanup_close_ int fd = open_with_section(binary, search, ".text");

		if (fd >= 0)
			unwind_table_new(fd, &binary->rules, NULL);
	}
	binary->searched_rules = true;
	return binary->rules;
}

void binary_done(struct binary *binary)
{
	symbol_table_free(binary->symbols);
	jit_map_free(binary->jit);
	source_lines_free(binary->lines);
	unwind_table_free(binary->rules);
}
