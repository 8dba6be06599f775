/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/bundle.h"

#include <ftw.h>
#include <sys/stat.h>

#include "base/text.h"
#include "command.h"
#include "extract.h"
#include "output.h"
#include "tool.h"

#define MAX_OPEN_DIRECTORIES 16

static const char help[] =
	"Usage: perfkeep bundle -o FILE [OPTION...] [SELECTION] [FILE...]\n"
	"\n"
	"Packs the selection and its symbols into a tar archive, for stock perf on another machine.\n"
	"\n"
	"  perfkeep bundle --since 14:02 --until 14:05 -o incident.tar.gz\n"
	"  tar xf incident.tar.gz && incident/report\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE   its ending, such as .tar.gz, chooses the compression\n";

static const struct option options[] = { QUERY_OPTIONS, OUTPUT_OPTION, {} };

static int remove_entry(const char *path, _unused_ const struct stat *st, _unused_ int type,
			_unused_ struct FTW *place)
{
	remove(path);
	return 0;
}

/* tar goes by these, and would write a plain archive under any other, such as ".zip". */
static bool has_tars_ending(const char *output)
{
	static const char *const endings[] = { ".tar", ".gz",	".tgz", ".xz",	".txz",
					       ".zst", ".tzst", ".bz2", ".tbz2" };
	const char *ending = strrchr(basename(output), '.');

	for (size_t i = 0; ending && i < ARRAY_SIZE(endings); i++)
		if (text_equal(ending, endings[i]))
			return true;
	return !ending;
}

/* The folder that the archive unpacks into is named after it. */
static void name_folder(const char *output, char ret[static NAME_MAX + 1])
{
	const char *name = basename(output);
	const char *end = strstr(name, ".tar") ?: strrchr(name, '.') ?: strchr(name, '\0');

	if (end == name || strchr(".-", name[0]))
		snprintf(ret, NAME_MAX + 1, "bundle");
	else
		snprintf(ret, NAME_MAX + 1, "%.*s", (int)(end - name), name);
}

/* perf finds symbols by build id, and "perf record -z" stores none. */
static void report_unbundled(const struct frame_table *frames)
{
	size_t count = 0;

	for (size_t i = 0; i < frames->binaries.count; i++) {
		const struct binary *binary = frame_table_binary_at(frames, i);

		count += binary->symbols && binary->kind == BINARY_USER && binary->id.size == 0;
	}
	if (count > 0)
		command_warn(
			"the symbols of %zu binaries are left out, for want of their build ids; "
			"\"perf record --buildid-mmap\" keeps those",
			count);
}

static int pack(const struct query *query, const struct extract *extract, const char *staging)
{
	char name[NAME_MAX + 1], directory[PATH_MAX + NAME_MAX + 1];
	const char *const tar[] = {
		"tar",	  "--create",	 "--auto-compress", "--force-local", "--no-unquote",
		"--file", query->output, "--directory",	    staging,	     name,
		NULL
	};
	struct error err = {};
	int status;

	name_folder(query->output, name);
	snprintf(directory, sizeof(directory), "%s/%s", staging, name);
	if (bundle_write(extract, &query->frames, directory, &err) < 0)
		return command_fail(&err);
	report_unbundled(&query->frames);
	status = tool_run(tar);
	if (status == EXIT_SUCCESS && !output_is_standard(query->output))
		command_warn("wrote %s; unpacked, %s/report opens it with perf", query->output,
			     name);
	return status;
}

static int run(int argc, char **argv)
{
	static const struct query_syntax syntax = { help, "o:", options, NULL };
	_cleanup_(query_done) struct query query = QUERY_INIT;
	_cleanup_(extract_done) struct extract extract = { .compress = true, .find_symbols = true };
	int status = query_parse(&query, &syntax, NULL, argc, argv);
	char staging[PATH_MAX];
	struct error err;

	if (status != QUERY_PARSED)
		return status;
	if (!query.output)
		return command_refuse(argv[0], "give the archive to write with -o");
	if (!has_tars_ending(query.output))
		return command_refuse(argv[0],
				      "a bundle is a tar archive: end its name in .tar, .tar.gz, "
				      ".tar.xz, .tar.zst or .tar.bz2");
	status = query_extract(&query, &extract);
	if (extract.count == 0)
		return status;
	if (output_make_private(query.output) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	snprintf(staging, sizeof(staging), "%s/perfkeep-XXXXXX", temporary_directory());
	if (!mkdtemp(staging)) {
		error_errno(&err, "cannot create a folder in %s", temporary_directory());
		return command_fail(&err);
	}
	status = pack(&query, &extract, staging) ?: status;
	nftw(staging, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
	return status;
}

const struct command bundle_command = { "bundle",
					"pack a range and its symbols for another machine", run };
