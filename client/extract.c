/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "extract.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/quantity.h"
#include "command.h"
#include "output.h"

static const char help[] =
	"Usage: perfkeep extract -o FILE [OPTION...] [SELECTION] [FILE...]\n"
	"\n"
	"Writes the selection as one perf.data. Other boots and hosts go to FILE.2, FILE.3 and so on.\n"
	"\n"
	"  perfkeep extract --since 14:02 --until 14:05 -o incident.data\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE\n"
	"  --no-compress       for samply and perf_data_converter\n";

static const struct option options[] = {
	QUERY_OPTIONS,
	OUTPUT_OPTION,
	{ "no-compress", no_argument, NULL, OPTION_OWN },
	{},
};

int query_extract(struct query *query, struct extract *extract)
{
	_cleanup_(scan_freep) struct scan *scan = NULL;
	struct error err = {};
	int status, r;

	if (scan_new(&query->selected.selection, &scan, &err) < 0)
		return command_fail(&err);
	show_progress(scan);
	r = extract_run(extract, scan, &query->frames, &err);
	status = report_flaws(scan);
	if (r < 0) {
		extract_done(extract);
		return command_fail(&err);
	}
	report_missing_symbols(&query->frames);
	return status;
}

static int take_no_compress(void *extract, _unused_ int option, _unused_ const char *value,
			    _unused_ struct error *err)
{
	((struct extract *)extract)->compress = false;
	return 0;
}

static int copy_file(void *context, FILE *out)
{
	const struct extracted_file *file = context;
	char bytes[64 * KIB];
	int r = 0;

	/* Not file_copy(): the kernel refuses that for devices, and for output that is appended. */
	for (uint64_t at = 0; r == 0 && at < file->size_bytes && !ferror(out);
	     at += sizeof(bytes)) {
		size_t size = MIN(sizeof(bytes), file->size_bytes - at);

		r = file_pread_all(file->fd, bytes, size, at);
		fwrite(bytes, 1, r == 0 ? size : 0, out);
	}
	return r;
}

static int write_files(const struct extract *extract, const char *output)
{
	bool several_hosts = extract->count > 0 &&
			     extract->files[0].host != extract->files[extract->count - 1].host;
	int status = EXIT_SUCCESS;

	if (extract->count > 1 && output_is_standard(output)) {
		command_warn("the selection needs %zu files, one for each boot", extract->count);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; status == EXIT_SUCCESS && i < extract->count; i++) {
		struct extracted_file *file = &extract->files[i];
		char numbered[PATH_MAX + 24];
		const char *path = i > 0 ? numbered : output;

		snprintf(numbered, sizeof(numbered), "%s.%zu", output, i + 1);
		status = output_make_private(path) ?: output_write_binary(path, copy_file, file);
		if (status == EXIT_SUCCESS && !output_is_standard(path))
			command_warn("wrote %s: %" PRIu64 " samples, %s%s%s", path, file->samples,
				     format_size(file->size_bytes).text,
				     several_hosts ? ", of " : "", several_hosts ? file->host : "");
	}
	return status;
}

static int run(int argc, char **argv)
{
	static const struct query_syntax syntax = { help, "o:", options, take_no_compress };
	_cleanup_(query_done) struct query query = QUERY_INIT;
	_cleanup_(extract_done) struct extract extract = { .compress = true };
	int status = query_parse(&query, &syntax, &extract, argc, argv);

	if (status != QUERY_PARSED)
		return status;
	if (!query.output)
		return command_refuse(argv[0], "give the file to write with -o");
	status = query_extract(&query, &extract);
	return write_files(&extract, query.output) ?: status;
}

const struct command extract_command = { "extract", "write a range as one perf.data file", run };
