/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The binaries here are edited copies of this very program. */
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "scratch.h"
#include "store/symbol_archive.h"
#include "symbols/elf_file.h"

struct image {
	struct buffer bytes;
	struct elf_file elf;
};

void a_function_to_find(void);

__attribute__((noinline)) void a_function_to_find(void)
{
	puts(getenv("never called"));
}

static struct image own_image(void)
{
	_cleanup_close_ int fd = open("/proc/self/exe", O_RDONLY);
	struct image image = {};

	assert_int_equal(file_read(AT_FDCWD, "/proc/self/exe", GIB, &image.bytes), 0);
	assert_int_equal(elf_file_init(fd, &image.elf, NULL), 0);
	return image;
}

static void image_done(struct image *image)
{
	buffer_done(&image->bytes);
	elf_file_done(&image->elf);
}

static void *section_bytes(struct image *image, const char *name)
{
	return image->bytes.data + elf_file_section(&image->elf, name)->sh_offset;
}

static void strip(struct image *image)
{
	const ElfW(Ehdr) *header = (void *)image->bytes.data;
	ElfW(Shdr) *sections = (void *)(image->bytes.data + header->e_shoff);

	sections[elf_file_section(&image->elf, ".symtab") - image->elf.sections].sh_type = SHT_NULL;
}

static void rename_function(struct image *image, char initial)
{
	char *name = memmem(section_bytes(image, ".strtab"),
			    elf_file_section(&image->elf, ".strtab")->sh_size, "_function_to_find",
			    sizeof("_function_to_find"));

	name[-1] = initial;
}

static void remove_build_id(struct image *image)
{
	((Elf64_Nhdr *)section_bytes(image, ".note.gnu.build-id"))->n_type = 0;
}

static struct archived_file as_file(const struct image *image, const char *path)
{
	int fd = memfd_create("binary", 0);

	assert_int_equal(file_write_all(fd, image->bytes.data, image->bytes.size), 0);
	return (struct archived_file){ fd, path, -1 };
}

static struct symbol_archive *open_archive(enum symbol_archive_kind kind)
{
	struct symbol_archive *archive = NULL;

	assert_int_equal(symbol_archive_new("top/archive", kind, &archive, NULL), 0);
	return archive;
}

/* Each call stands for another run of the recorder. */
static struct build_id keep_as(enum symbol_archive_kind kind, const struct image *image,
			       const char *path)
{
	struct symbol_archive *archive = open_archive(kind);
	struct archived_file file = as_file(image, path);
	struct build_id id;
	struct error err;

	assert_ok(symbol_archive_identify(archive, &file, &id, &err), err);
	assert_ok(symbol_archive_add(archive, &file, &id, &err), err);
	close(file.fd);
	symbol_archive_free(archive);
	return id;
}

static struct build_id keep(const struct image *image)
{
	return keep_as(SYMBOL_ARCHIVE_NAMES, image, "/usr/bin/program");
}

static int find_position(struct dl_phdr_info *program, _unused_ size_t size, void *position)
{
	uint64_t address = *(uint64_t *)position - program->dlpi_addr;

	for (const ElfW(Phdr) *p = program->dlpi_phdr; p < program->dlpi_phdr + program->dlpi_phnum;
	     p++)
		if (p->p_type == PT_LOAD && address - p->p_vaddr < p->p_memsz)
			*(uint64_t *)position = address - p->p_vaddr + p->p_offset;
	return 1;
}

static void assert_function_is(const struct build_id *id, const char *name)
{
	struct symbol_archive *archive = open_archive(SYMBOL_ARCHIVE_NAMES);
	uint64_t position = (uintptr_t)a_function_to_find;
	struct symbol_table *table = NULL;
	struct symbol symbol;
	struct error err;

	dl_iterate_phdr(find_position, &position);
	assert_ok(symbol_archive_load(archive, id, NULL, &table, &err), err);
	assert_true(symbol_table_find(table, position + 1, &symbol));
	assert_int_equal(symbol.start, position);
	assert_string_equal(symbol.name ?: "no name", name);
	symbol_table_free(table);
	symbol_archive_free(archive);
}

static bool same_id(struct build_id a, struct build_id b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

static size_t count_entries(void)
{
	struct symbol_archive *archive = open_archive(SYMBOL_ARCHIVE_NAMES);
	_cleanup_free_ struct archive_entry *entries = NULL;
	size_t count = 0;

	assert_int_equal(symbol_archive_list(archive, &entries, &count, NULL), 0);
	symbol_archive_free(archive);
	return count;
}

TEST(builds_that_differ_in_one_name_get_lasting_ids)
{
	for (int with_id = 0; with_id < 2; with_id++) {
		_cleanup_(image_done) struct image image = own_image();
		struct build_id first, second;

		if (!with_id)
			remove_build_id(&image);
		first = keep(&image);
		rename_function(&image, 'b');
		second = keep(&image);

		assert_int_equal(same_id(first, image.elf.build_id), with_id);
		assert_function_is(&first, "a_function_to_find");
		assert_function_is(&second, "b_function_to_find");
		assert_true(same_id(keep(&image), second));
		rename_function(&image, 'a');
		assert_true(same_id(keep(&image), first));
		scratch_remove("top");
	}
}

TEST(the_unstripped_copy_of_a_build_wins)
{
	_cleanup_(image_done) struct image whole = own_image(), stripped = own_image();

	strip(&stripped);
	for (int kind = SYMBOL_ARCHIVE_NAMES; kind <= SYMBOL_ARCHIVE_PERF_CACHE; kind++) {
		struct build_id id = keep_as(kind, &stripped, "/a");

		assert_function_is(&id, "no name"); /* its unwind entry still bounds it */
		assert_true(same_id(keep_as(kind, &whole, "/b"), id));
		assert_true(same_id(keep_as(kind, &stripped, "/a"), id));
		assert_function_is(&id, "a_function_to_find");
		scratch_remove("top");
	}
}

TEST(an_id_is_given_once_even_when_nothing_can_be_written)
{
	_cleanup_(image_done) struct image image = own_image();
	struct symbol_archive *archive = open_archive(SYMBOL_ARCHIVE_NAMES);
	struct archived_file files[2] = { as_file(&image, "/a") };
	struct build_id ids[2];

	rename_function(&image, 'b');
	files[1] = as_file(&image, "/a");
	assert_int_equal(file_replace(AT_FDCWD, "top", "", 0, 0600), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(symbol_archive_identify(archive, &files[i], &ids[i], NULL), 0);
		assert_int_equal(symbol_archive_add(archive, &files[i], &ids[i], NULL), -ENOTDIR);
	}
	unlink("top");
	for (int i = 1; i >= 0; i--) {
		assert_int_equal(symbol_archive_add(archive, &files[i], &ids[i], NULL), 0);
		close(files[i].fd);
	}
	assert_function_is(&ids[0], "a_function_to_find");
	assert_function_is(&ids[1], "b_function_to_find");
	symbol_archive_free(archive);
}

TEST(a_file_overwritten_after_its_id_was_given_is_refused)
{
	_cleanup_(image_done) struct image image = own_image();
	struct symbol_archive *archive = open_archive(SYMBOL_ARCHIVE_NAMES);
	struct archived_file file = as_file(&image, "/a");
	char path[PATH_MAX];
	struct build_id id;

	assert_int_equal(symbol_archive_identify(archive, &file, &id, NULL), 0);
	rename_function(&image, 'b');
	assert_int_equal(pwrite(file.fd, image.bytes.data, image.bytes.size, 0), image.bytes.size);
	assert_int_equal(symbol_archive_add(archive, &file, &id, NULL), -ESTALE);
	assert_int_equal(symbol_archive_path(archive, &id, path), -ENOENT);
	close(file.fd);
	symbol_archive_free(archive);
}

static int check_private(const char *path, const struct stat *st, _unused_ int type,
			 struct FTW *walk)
{
	if (walk->level > 1 && !text_after(path, "./top/archive"))
		fail_msg("%s is outside the archive", path);
	if (walk->level == 1)
		assert_string_equal(path, "./top");
	return S_ISLNK(st->st_mode) ? 0 : st->st_mode & S_IRWXO;
}

TEST(paths_stay_in_the_archive_and_removal_leaves_nothing)
{
	char long_name[2000] = "/";
	const char *paths[] = {
		"/../../escape", "../x",	  "/a/../../../b",	  "",	    "/", "//anon",
		"/a/./b",	 "/.build-id/ab", "/new\nline (deleted)", long_name
	};
	struct symbol_archive *archive = open_archive(SYMBOL_ARCHIVE_NAMES);
	_cleanup_(image_done) struct image image = own_image();
	struct build_id ids[ARRAY_SIZE(paths)];

	umask(0);
	memset(long_name + 1, 'x', 300);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		rename_function(&image, 'a' + i);
		ids[i] = keep_as(SYMBOL_ARCHIVE_NAMES, &image, paths[i]);
	}
	assert_int_equal(nftw(".", check_private, 16, FTW_PHYS), 0);
	assert_int_equal(count_entries(), ARRAY_SIZE(paths));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_int_equal(symbol_archive_remove(archive, &ids[i], NULL), 0);
	assert_int_equal(rmdir("top/archive"), 0);
	symbol_archive_free(archive);
}

TEST(an_entry_of_perfs_own_is_used_but_never_removed)
{
	struct symbol_archive *archive = open_archive(SYMBOL_ARCHIVE_PERF_CACHE);
	_cleanup_(image_done) struct image image = own_image();
	struct build_id id = keep_as(SYMBOL_ARCHIVE_PERF_CACHE, &image, "/a");
	char stamp[PATH_MAX];

	snprintf(stamp, sizeof(stamp), "top/archive/a/%s/perfkeep", build_id_format(&id).text);
	assert_int_equal(unlink(stamp), 0);
	assert_true(same_id(keep_as(SYMBOL_ARCHIVE_PERF_CACHE, &image, "/a"), id));
	assert_int_equal(count_entries(), 0);
	assert_int_equal(symbol_archive_remove(archive, &id, NULL), -EPERM);

	rename_function(&image, 'b');
	assert_false(same_id(keep_as(SYMBOL_ARCHIVE_PERF_CACHE, &image, "/a"), id));
	assert_function_is(&id, "a_function_to_find");
	symbol_archive_free(archive);
}

TEST(damaged_files_give_an_error_or_a_table)
{
	static const char *const sections[] = { ".symtab", ".dynsym", ".rela.plt", ".plt",
						".eh_frame" };
	_cleanup_(image_done) struct image image = own_image();
	uint64_t seed = 1, table_offset = ((ElfW(Ehdr) *)image.bytes.data)->e_shoff;
	int loaded = 0, rounds = 300;

	for (int round = 0; round < rounds; round++) {
		const Elf64_Shdr *section = elf_file_section(&image.elf, sections[round % 5]);
		struct archived_file file = as_file(&image, "/a");
		struct symbol_table *table = NULL;
		struct symbol symbol;

		for (int i = 0; i < 24; i++) {
			uint64_t noise = random_next(&seed) >> random_below(&seed, 64);
			uint64_t at =
				table_offset + random_below(&seed, image.bytes.size - table_offset);

			if (i == 0)
				at = random_below(&seed, 512);
			else if (i % 2 && section)
				at = section->sh_offset + random_below(&seed, section->sh_size);
			assert_true(pwrite(file.fd, &noise, 1 + random_below(&seed, 8), at) > 0);
		}
		if (round % 10 == 0)
			assert_int_equal(ftruncate(file.fd, random_below(&seed, image.bytes.size)),
					 0);
		if (symbol_table_load_elf(file.fd, -1, NULL, &table, NULL) == 0) {
			for (uint64_t at = 0; at < 64 * KIB; at += 61)
				if (symbol_table_find(table, at, &symbol) && symbol.name)
					assert_true(strlen(symbol.name) < image.bytes.size);
			loaded++;
		}
		symbol_table_free(table);
		close(file.fd);
	}
	assert_in_range(loaded, rounds / 2, rounds - 1);
}

#if defined(__x86_64__) && defined(__PIE__)
__asm__(".pushsection .text\n"
	".globl exported_jump\n"
	".type exported_jump, @function\n"
	"exported_jump: .byte 0xe9; .long a_function_to_find - . - 4\n"
	".size exported_jump, 5\n"
	".popsection");

TEST(a_vdso_function_that_only_jumps_names_its_target)
{
	_cleanup_(image_done) struct image image = own_image();
	struct build_id id;

	strip(&image);
	id = keep_as(SYMBOL_ARCHIVE_NAMES, &image, "[vdso]");
	assert_function_is(&id, "exported_jump");
}
#endif

TEST(kallsyms_aliases_go_as_in_perf)
{
	static const char text[] = "0000000000000000 A fixed_percpu_data\n"
				   "ffffffff81000000 T _text\n"
				   "ffffffff81000000 t startup\n"
				   "ffffffff81000040 W last\n"
				   "ffffffff81000080 D data\n"
				   "ffffffffc0001000 t late\t[mod]\n"
				   "ffffffffc0000000 t early\t[mod]\n";
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0xffffffff80ffffff, NULL },	 { 0xffffffff8100003f, "startup" },
		{ 0xffffffff81000040, "last" },	 { 0xffffffff90000000, NULL },
		{ 0xffffffffc0000fff, "early" }, { 0xffffffffc0001000, "late" },
	};
	struct symbol_table *table = NULL;
	uint64_t position = 0;

	assert_int_equal(file_replace(AT_FDCWD, "hidden", "0000 T _text\n", 13, 0600), 0);
	assert_int_equal(symbol_table_load_kallsyms("hidden", &table, NULL), -EPERM);
	assert_int_equal(file_replace(AT_FDCWD, "kallsyms", text, strlen(text), 0600), 0);
	assert_int_equal(symbol_table_load_kallsyms("kallsyms", &table, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct symbol symbol = {};

		symbol_table_find(table, cases[i].address, &symbol);
		assert_string_equal(symbol.name ?: "none", cases[i].name ?: "none");
	}
	assert_true(symbol_table_position_of(table, "_text", &position));
	assert_int_equal(position, 0xffffffff81000000);
	symbol_table_free(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(builds_that_differ_in_one_name_get_lasting_ids),
		scratch_test(the_unstripped_copy_of_a_build_wins),
		scratch_test(an_id_is_given_once_even_when_nothing_can_be_written),
		scratch_test(a_file_overwritten_after_its_id_was_given_is_refused),
		scratch_test(paths_stay_in_the_archive_and_removal_leaves_nothing),
		scratch_test(an_entry_of_perfs_own_is_used_but_never_removed),
		scratch_test(damaged_files_give_an_error_or_a_table),
#if defined(__x86_64__) && defined(__PIE__)
		scratch_test(a_vdso_function_that_only_jumps_names_its_target),
#endif
		scratch_test(kallsyms_aliases_go_as_in_perf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
