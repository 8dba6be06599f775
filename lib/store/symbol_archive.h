/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * symbol_archive.h: what naming frames needs, kept in the layout of perf's build-id cache.
 *
 * Every call may block on the disk. Threads and processes may share an archive.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/build_id.h"
#include "base/file.h"
#include "symbols/symbol_table.h"

struct error;
struct symbol_archive;

enum symbol_archive_kind {
	SYMBOL_ARCHIVE_NAMES, /* symbol tables only */
	SYMBOL_ARCHIVE_BINARIES, /* whole binaries too, for perf annotate */
	SYMBOL_ARCHIVE_PERF_CACHE, /* ~/.debug, which perf's own recordings rely on as well */
};

/* A file that a process has mapped. All of it is borrowed and none of it is trusted. */
struct archived_file {
	int fd; /* a regular file, open for reading */
	const char *path; /* as its process saw it; "[vdso]" for the vDSO */
	int root_fd; /* that process's root directory, for separate debug files, or -1 */
};

/* Creates nothing until there is something to keep, and again if the directory is deleted. */
int symbol_archive_new(const char *directory, enum symbol_archive_kind kind,
		       struct symbol_archive **ret, struct error *err);
void symbol_archive_free(struct symbol_archive *archive);

/*
 * The id to record for a file: its own, unless it has none or another build has claimed that one;
 * then one made from its content. Samples wait for this, so it is quick. It gives an id even when
 * the archive cannot be written. -ENOEXEC if it is not an ELF file.
 */
int symbol_archive_identify(struct symbol_archive *archive, const struct archived_file *file,
			    struct build_id *ret, struct error *err);
/* Keeps the file's names under that id, unless they are there already. */
int symbol_archive_add(struct symbol_archive *archive, const struct archived_file *file,
		       const struct build_id *id, struct error *err);

/* Marks an entry as used now. -ENOENT unless it has names. */
int symbol_archive_touch(struct symbol_archive *archive, const struct build_id *id);

/* The id that symbol_archive_add_kernel() will give. It is quick, and waits for no disk. */
int symbol_archive_kallsyms_id(struct build_id *ret, struct error *err);
/*
 * Keeps this boot's kallsyms, under an id made from the boot's, and for perf under the kernel's
 * own id as well. A segment needs both entries. -EPERM if the kernel hides its addresses.
 */
int symbol_archive_add_kernel(struct symbol_archive *archive, struct build_id *ret_kallsyms_id,
			      struct error *err);
/*
 * Keeps the names of a loaded module whose text begins at start. They hold for any boot. path is
 * its file's, or "[NAME]".
 */
int symbol_archive_add_module(struct symbol_archive *archive, const char *path, uint64_t start,
			      const struct build_id *id, struct error *err);

/* Names that come from no file. */
struct generated_names {
	const char *path; /* as the recording gives it */
	struct build_id id;
	bool is_kallsyms; /* else a symbol file */
	bool replace; /* else an entry that has names is left alone */
	file_filler *fill;
	void *context;
	const char *same_as; /* another file of the archive, to link to instead of filling one */
};

int symbol_archive_put(struct symbol_archive *archive, const struct generated_names *names,
		       struct error *err);

/* Reads an entry's names: a binary's, a module's or kallsyms. -ENOENT if there are none. */
int symbol_archive_load(struct symbol_archive *archive, const struct build_id *id,
			symbol_demangler *demangle, struct symbol_table **ret, struct error *err);
/* The file with an entry's names, such as "perf --kallsyms" wants. -ENOENT if there is none. */
int symbol_archive_path(struct symbol_archive *archive, const struct build_id *id,
			char ret[static PATH_MAX]);

struct archive_entry {
	struct build_id id;
	uint64_t size_bytes; /* on the disk */
	uint64_t used_ns; /* since the epoch: when a recorder last identified or added it */
};

/* The entries that perfkeep wrote, in an array that the caller frees. */
int symbol_archive_list(struct symbol_archive *archive, struct archive_entry **ret,
			size_t *ret_count, struct error *err);
/* -EPERM for an entry that perfkeep did not write. */
int symbol_archive_remove(struct symbol_archive *archive, const struct build_id *id,
			  struct error *err);
