/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/bundle.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "store/cache_layout.h"
#include "store/symbol_archive.h"

#define KALLSYMS_MAX_BYTES GIB
#define PRIVATE_MODE 0600

DEFINE_CLEANUP(struct symbol_archive *, symbol_archive_free)

struct bundle {
	int dir_fd;
	char symbols[PATH_MAX];
	struct symbol_archive *archive;
};

static int copy_whole(void *from_fd, int fd)
{
	struct stat st;

	if (fstat(*(int *)from_fd, &st) < 0)
		return negative_errno();
	return file_copy(fd, *(int *)from_fd, 0, st.st_size);
}

static int write_buffer(void *buffer, int fd)
{
	return file_write_all(fd, ((struct buffer *)buffer)->data, ((struct buffer *)buffer)->size);
}

static int copy_entry(const struct bundle *bundle, const struct binary *binary)
{
	static const char *const names[] = { CACHE_ELF, CACHE_DEBUG, CACHE_VDSO };
	_cleanup_close_ int from = cache_entry_open(binary->archive, &binary->id);
	_cleanup_close_ int to = cache_entry_create(bundle->symbols, binary->path, &binary->id);
	int r = MIN(MIN(from, to), 0);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(names); i++) {
		_cleanup_close_ int fd = openat(from, names[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0)
			r = file_replace_with(to, names[i], copy_whole, &fd, PRIVATE_MODE);
	}
	return r;
}

static int add_binary(const struct bundle *bundle, const struct binary *binary, struct error *err)
{
	_cleanup_close_ int fd = -1, root_fd = -1;
	int r;

	if (!binary->symbols || binary->kind == BINARY_KERNEL || binary->id.size == 0)
		return 0;
	if (binary->archive) {
		r = copy_entry(bundle, binary);
		return r < 0 ? error_set(err, r, "cannot copy the symbols of %s", binary->path) : 0;
	}
	fd = binary_open_original(binary);
	root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return symbol_archive_add(bundle->archive,
				  &(struct archived_file){ fd, binary->path, root_fd }, &binary->id,
				  err);
}

/* perfkeep finds kallsyms under an id of the boot, and perf under that of the kernel. */
static int add_kallsyms(const struct bundle *bundle, const struct extracted_file *file,
			const char *source, const char *name, struct error *err)
{
	_cleanup_(buffer_done) struct buffer text = {};
	const struct build_id ids[] = { file->kernel->id, file->kernel_id };
	struct generated_names names = {
		.path = KERNEL_NAME,
		.is_kallsyms = true,
		.fill = write_buffer,
		.context = &text,
	};
	char path[PATH_MAX + 64];
	int r = file_read(AT_FDCWD, source, KALLSYMS_MAX_BYTES, &text);

	r = r < 0 ? r : file_replace_with(bundle->dir_fd, name, write_buffer, &text, PRIVATE_MODE);
	if (r < 0)
		return error_set(err, r, "cannot copy %s", source);
	snprintf(path, sizeof(path), "%s/../%s", bundle->symbols, name);
	names.same_as = path;
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(ids); i++) {
		names.id = ids[i];
		r = ids[i].size ? symbol_archive_put(bundle->archive, &names, err) : 0;
	}
	return r;
}

static int add_file(const struct bundle *bundle, const struct extracted_file *file, size_t index,
		    struct error *err)
{
	char suffix[24] = "", data[48], kallsyms[48], script[48], text[512], source[PATH_MAX];
	bool has_kallsyms = extracted_file_kallsyms(file, source);
	int fd = file->fd, r;

	if (index > 0)
		snprintf(suffix, sizeof(suffix), "-%zu", index + 1);
	snprintf(data, sizeof(data), "perf%s.data", suffix);
	snprintf(kallsyms, sizeof(kallsyms), "kallsyms%s", suffix);
	snprintf(script, sizeof(script), "report%s", suffix);
	snprintf(text, sizeof(text),
		 "#!/bin/sh\n"
		 "# Opens the recording with stock perf. \"perf script\" takes the same options.\n"
		 "cd \"$(dirname \"$0\")\" || exit\n"
		 "exec perf --buildid-dir \"$PWD/" STORE_SYMBOLS "\" report --force --input %s \\\n"
		 "\t%s%s --max-stack " EXTRACT_MAX_STACK " \"$@\"\n",
		 data, has_kallsyms ? "--kallsyms " : "", has_kallsyms ? kallsyms : "");

	r = file_replace_with(bundle->dir_fd, data, copy_whole, &fd, PRIVATE_MODE) ?:
		    file_replace(bundle->dir_fd, script, text, strlen(text),
				 PRIVATE_MODE | S_IXUSR);
	if (r < 0)
		return error_set(err, r, "cannot write the bundle's %s", data);
	return has_kallsyms ? add_kallsyms(bundle, file, source, kallsyms, err) : 0;
}

int bundle_write(const struct extract *extract, const struct frame_table *frames,
		 const char *directory, struct error *err)
{
	_cleanup_(symbol_archive_freep) struct symbol_archive *archive = NULL;
	_cleanup_close_ int dir_fd = directory_create(AT_FDCWD, directory, 0700);
	struct bundle bundle = { .dir_fd = dir_fd };
	int r;

	if (dir_fd < 0 || mkdirat(dir_fd, STORE_SYMBOLS, 0700) < 0)
		return error_errno(err, "cannot create %s", directory);
	snprintf(bundle.symbols, sizeof(bundle.symbols), "%s/" STORE_SYMBOLS, directory);
	r = symbol_archive_new(bundle.symbols, SYMBOL_ARCHIVE_NAMES, &archive, err);
	bundle.archive = archive;

	for (size_t i = 0; r == 0 && i < extract->count; i++)
		r = add_file(&bundle, &extract->files[i], i, err);
	for (size_t i = 0; r == 0 && i < frames->binaries.count; i++)
		r = add_binary(&bundle, frame_table_binary_at(frames, i), err);
	return r;
}
