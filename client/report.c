/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>

#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "command.h"
#include "extract.h"
#include "tool.h"

#define OWN_ARGUMENTS 12

static const char help[] =
	"Usage: perfkeep report [OPTION...] [SELECTION] [FILE...] [-- PERF OPTIONS]\n"
	"\n"
	"Runs \"perf report\" on the selection, with its symbols, its kallsyms and whole stacks.\n"
	"\n"
	"  perfkeep report --since 14:02 --until 14:05 -- --no-children --sort comm,symbol\n"
	"\n"
	"Options:\n";

static const struct option options[] = { QUERY_OPTIONS, {} };

/* perf takes one archive, so it gets the one that named the most binaries. */
static const char *choose_archive(const struct frame_table *frames)
{
	const char *best = NULL;
	size_t most = 0;

	for (size_t i = 0; i < frames->search.n_archives; i++) {
		size_t count = 0;

		for (size_t j = 0; j < frames->binaries.count; j++)
			count += frame_table_binary_at(frames, j)->archive ==
				 frames->search.archives[i];
		if (count > most) {
			most = count;
			best = frames->search.archives[i];
		}
	}
	return best;
}

static int run_perf(const struct extracted_file *file, const char *archive, char **extra,
		    size_t n_extra)
{
	_cleanup_free_ const char **argv = calloc(OWN_ARGUMENTS + n_extra, sizeof(*argv));
	char input[32], kallsyms[PATH_MAX];
	size_t n = 0;

	if (!argv)
		return command_out_of_memory();
	/* The file has no name, so nothing is left behind however perf ends. */
	fcntl(file->fd, F_SETFD, 0);
	snprintf(input, sizeof(input), "/dev/fd/%d", file->fd);

	argv[n++] = "perf";
	if (archive) {
		argv[n++] = "--buildid-dir";
		argv[n++] = archive;
	}
	argv[n++] = "report";
	argv[n++] = "--input";
	argv[n++] = input;
	argv[n++] = "--max-stack=" EXTRACT_MAX_STACK;
	if (extracted_file_kallsyms(file, kallsyms)) {
		argv[n++] = "--kallsyms";
		argv[n++] = kallsyms;
	}
	memcpy(argv + n, extra, n_extra * sizeof(*extra));
	return tool_run(argv);
}

static int run(int argc, char **argv)
{
	static const struct query_syntax syntax = { help, "", options, NULL };
	_cleanup_(query_done) struct query query = QUERY_INIT;
	/* perf keeps all that it decompresses in memory. */
	_cleanup_(extract_done) struct extract extract = { .compress = false,
							   .find_symbols = true };
	int n_own = 1, first_extra, status, perf_status = EXIT_SUCCESS;

	while (n_own < argc && !text_equal(argv[n_own], "--"))
		n_own++;
	first_extra = MIN(n_own + 1, argc);
	status = query_parse(&query, &syntax, NULL, n_own, argv);
	if (status != QUERY_PARSED)
		return status;

	status = query_extract(&query, &extract);
	for (size_t i = 0; perf_status == EXIT_SUCCESS && i < extract.count; i++) {
		const struct extracted_file *file = &extract.files[i];
		bool has_archive = file->archive && path_is_directory(file->archive);

		if (extract.count > 1)
			command_warn("boot %zu of %zu, from %s on %s", i + 1, extract.count,
				     format_local_time(file->span.start_ns).text, file->host);
		perf_status =
			run_perf(file, has_archive ? file->archive : choose_archive(&query.frames),
				 argv + first_extra, argc - first_extra);
	}
	return perf_status ?: status;
}

const struct command report_command = { "report", "run \"perf report\" on a range", run };
