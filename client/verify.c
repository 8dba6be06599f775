/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "base/json.h"
#include "base/quantity.h"
#include "commands.h"
#include "store/symbol_archive.h"
#include "store/verification.h"
#include "store_walk.h"

#define HELP                                                                                  \
	"Usage: perfkeep verify [NAME]\n"                                                     \
	"Read every segment in the store, or one session's, and check it against its seal.\n" \
	"Changes nothing. Exits with 1 if any is damaged.\n"                                  \
	"\n" JSON_HELP STATE_DIR_HELP SOCKET_HELP "\nExample:\n  perfkeep verify default\n"

struct findings {
	struct symbol_archive *archive;
	bool in_bucket; /* whose symbols lack an entry that only perf needs, and are not checked */
	struct error failure;
	struct json_object *problems;
	uint64_t counts[SEGMENT_GONE + 1];
	uint64_t samples, size_bytes, n_short_of_symbols;
};

static void verify_segment(void *context, const struct stored_segment *segment)
{
	struct findings *findings = context;
	struct segment_verdict verdict;
	struct json_object *problem;
	char symbols[PATH_MAX];

	snprintf(symbols, sizeof(symbols), "%s/" STORE_SYMBOLS, segment->store ?: "");
	if (segment->store && !findings->archive &&
	    symbol_archive_new(symbols, SYMBOL_ARCHIVE_NAMES, &findings->archive,
			       &findings->failure) < 0)
		return;
	findings->in_bucket = !segment->store;
	verdict = segment_verify(segment->path, findings->archive);
	findings->counts[verdict.health]++;
	findings->samples += verdict.samples;
	findings->size_bytes += verdict.size_bytes;
	findings->n_short_of_symbols += verdict.n_unnamed > 0;
	if (verdict.health != SEGMENT_DAMAGED && verdict.health != SEGMENT_LEFT_OPEN)
		return;
	problem = json_append(findings->problems, json_object_new_object());
	json_set_text(problem, "session", segment->session);
	json_set_text(problem, "path", segment->path);
	json_set_text(problem, "state",
		      verdict.health == SEGMENT_DAMAGED ? "damaged" : "left open");
	json_set_text(problem, "error", verdict.problem.message);
	json_set_u64(problem, "readable_samples", verdict.samples);
}

static void summarize(const struct findings *findings, struct json_object *out)
{
	json_set_u64(out, "sound", findings->counts[SEGMENT_SOUND]);
	json_set_u64(out, "live", findings->counts[SEGMENT_LIVE]);
	json_set_u64(out, "left_open", findings->counts[SEGMENT_LEFT_OPEN]);
	json_set_u64(out, "damaged", findings->counts[SEGMENT_DAMAGED]);
	if (!findings->in_bucket)
		json_set_u64(out, "short_of_symbols", findings->n_short_of_symbols);
	json_set_u64(out, "samples", findings->samples);
	json_set_u64(out, "bytes", findings->size_bytes);
}

static void print_findings(const struct findings *findings)
{
	const uint64_t *counts = findings->counts;

	for (size_t i = 0; i < json_length(findings->problems); i++) {
		struct json_object *problem = json_object_array_get_idx(findings->problems, i);

		printf("%s: %s\n", json_get_text(problem, "path"), json_get_text(problem, "error"));
	}
	printf("Segments: %" PRIu64 " sound, %" PRIu64 " live, %" PRIu64 " left open, %" PRIu64
	       " damaged; %" PRIu64 " samples in %s.\n",
	       counts[SEGMENT_SOUND], counts[SEGMENT_LIVE], counts[SEGMENT_LEFT_OPEN],
	       counts[SEGMENT_DAMAGED], findings->samples, format_size(findings->size_bytes).text);
	if (findings->n_short_of_symbols)
		printf("The archive has no names for some of the code in %" PRIu64 " of them.\n",
		       findings->n_short_of_symbols);
}

static int run_verify(int argc, char **argv)
{
	_cleanup_json_ struct json_object *out = json_object_new_object();
	struct findings findings = { .problems =
					     json_set(out, "problems", json_object_new_array()) };
	struct daemon_arguments arguments = {};
	int status = daemon_arguments_parse(&arguments, argc, argv, HELP);

	if (status >= 0)
		return status;
	store_walk(&arguments, verify_segment, &findings, &findings.failure);
	symbol_archive_free(findings.archive);
	if (findings.failure.code)
		return command_fail(&findings.failure);
	summarize(&findings, out);
	if (!arguments.json)
		print_findings(&findings);
	else if (command_print_json(out) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	return findings.counts[SEGMENT_DAMAGED] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command verify_command = { "verify", "check the store for damage", run_verify };
