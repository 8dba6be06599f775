/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* query.h: what the commands that name and count samples share. */
#pragma once

#include "profile/profile.h"
#include "profile/ranking.h"
#include "selection_options.h"
#include "table.h"

/* From query_parse(): the command goes on. Any other result is its exit status. */
#define QUERY_PARSED (-1)

enum {
	OPTION_SYMBOLS = 0x1100,
	OPTION_INLINE,
	OPTION_DEBUGINFOD,
	OPTION_JSON,
	OPTION_BY,
	OPTION_SORT,
	OPTION_OWN, /* a command numbers its own from here */
};

/* clang-format off */
#define QUERY_OPTIONS                                           \
	SELECTION_OPTIONS,                                      \
	{ "symbols", required_argument, NULL, OPTION_SYMBOLS }, \
	{ "help",    no_argument,       NULL, 'h' }

#define OUTPUT_OPTION { "output", required_argument, NULL, 'o' }

#define DEBUG_OPTIONS                                           \
	{ "inline",     no_argument, NULL, OPTION_INLINE },     \
	{ "debuginfod", no_argument, NULL, OPTION_DEBUGINFOD }

#define TABLE_OPTIONS                                           \
	{ "by",    required_argument, NULL, OPTION_BY },        \
	{ "sort",  required_argument, NULL, OPTION_SORT },      \
	{ "limit", required_argument, NULL, 'n' },              \
	{ "json",  no_argument,       NULL, OPTION_JSON }
/* clang-format on */

#define DEBUG_HELP                                                                  \
	"  --inline            add inlined functions and lines, from debug files\n" \
	"  --debuginfod        the same, fetching debug files from $DEBUGINFOD_URLS\n"

#define TABLE_HELP                                                                              \
	"  --by KIND           function (the default), line, library, process, thread, comm,\n" \
	"                      unit, container, cgroup, cpu, context or host\n"                 \
	"  --sort self|total   by the samples in a function itself, or with all it calls\n"     \
	"  -n, --limit N       the first N rows, 0 for all (default: 25, with --json all)\n"    \
	"  --json              print JSON\n"

/* Start from QUERY_INIT. */
struct query {
	struct selection_options selected;
	struct frame_table frames;
	const char *output; /* "-" is standard output */
	bool wants_debuginfod;

	enum rank_by by;
	bool by_total, json, has_limit;
	uint64_t limit;
};

#define QUERY_INIT ((struct query){ .selected = SELECTION_OPTIONS_INIT })

struct query_syntax {
	const char *help; /* what comes before the selection's */
	const char *letters; /* of its short options, for getopt() */
	const struct option *options;
	/* Takes one of the command's own options. May be NULL. */
	int (*take)(void *context, int option, const char *value, struct error *err);
};

/* Reads the arguments, or prints the help or what is wrong with them. */
int query_parse(struct query *query, const struct query_syntax *syntax, void *context, int argc,
		char **argv);
void query_done(struct query *query);

/* How many of so many rows to print. */
size_t query_rows(const struct query *query, size_t n_rows);

/* A profile with the scan that it came from. Zero-initialise it. */
struct answer {
	struct scan *scan;
	struct profile profile;
	struct ranking ranking; /* from query_rank() */
	int status; /* the exit status to give once the answer is printed */
};

/* Reports on standard error all that is missing. Returns false, having said why, on failure. */
bool query_answer(struct query *query, const struct selection *selection, unsigned details,
		  struct answer *ret);
/* The same, ranked by the query's kind. The profile is left with only its totals to go by. */
bool query_rank(struct query *query, const struct selection *selection, unsigned details,
		struct answer *ret);
void answer_done(struct answer *answer);
/* "12345 samples of cpu-clock, 2027-01-02 14:02:00 to 14:05:00 (3min recorded)" */
void answer_print_heading(const struct answer *answer, const char *prefix);
void answer_to_json(const struct answer *answer, struct json_object *object);

/* The last columns of a table of rank rows: the qualifier, if they have one, and the name. */
void add_name_headings(struct table *table, const struct rank_kind *kind, bool qualified);
/* Returns the exit status. */
int print_rows(const struct table *table, size_t n_left_out);

/* Names on standard error the binaries that were sampled and whose symbols are nowhere. */
void report_missing_symbols(const struct frame_table *frames);
