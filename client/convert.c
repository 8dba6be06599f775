/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/text.h"
#include "command.h"
#include "output.h"
#include "profile/folded.h"
#include "profile/pprof.h"
#include "query.h"

enum {
	OPTION_TO = OPTION_OWN,
	OPTION_VALUES,
};

static const char help[] =
	"Usage: perfkeep convert --to pprof|folded [OPTION...] [SELECTION] [FILE...]\n"
	"\n"
	"Writes the samples in another tool's format.\n"
	"\n"
	"  perfkeep convert --to pprof --since 10m -o cpu.pb.gz\n"
	"  perfkeep convert --to folded --unit nginx | grep malloc\n"
	"\n"
	"Options:\n"
	"  --to FORMAT         pprof, or folded: one line for each stack\n"
	"  -o, --output FILE   instead of standard output\n"
	"  --values samples|period\n"
	"                      what folded lines count (default: samples, if all weigh the same)\n" DEBUG_HELP;

static const struct option options[] = {
	QUERY_OPTIONS,
	OUTPUT_OPTION,
	DEBUG_OPTIONS,
	{ "to", required_argument, NULL, OPTION_TO },
	{ "values", required_argument, NULL, OPTION_VALUES },
	{},
};

struct conversion {
	const char *format, *values;
	struct answer answer;
};

static int take_option(void *context, int option, const char *value, struct error *err)
{
	struct conversion *conversion = context;

	if (option == OPTION_VALUES && !text_equal(value, "samples") &&
	    !text_equal(value, "period"))
		return error_say(err, -EINVAL, "--values takes samples or period");
	*(option == OPTION_TO ? &conversion->format : &conversion->values) = value;
	return 0;
}

static int write_folded(void *context, FILE *out)
{
	const struct conversion *conversion = context;
	const struct profile *profile = &conversion->answer.profile;

	return folded_write(profile,
			    conversion->values ? text_equal(conversion->values, "period") :
						 profile->uniform_period == 0,
			    out);
}

static int write_pprof(void *context, FILE *out)
{
	const struct answer *answer = &((const struct conversion *)context)->answer;
	const struct coverage *coverage = scan_coverage(answer->scan);
	uint64_t start_ns = coverage->lacks_wall_clock ? 0 : coverage->span.start_ns;
	_cleanup_(buffer_done) struct buffer bytes = {};
	int r = pprof_encode(&answer->profile,
			     (struct time_range){ start_ns, start_ns + coverage->recorded_ns },
			     &bytes);

	if (r == 0)
		fwrite(bytes.data, 1, bytes.size, out);
	return r;
}

static void conversion_done(struct conversion *conversion)
{
	answer_done(&conversion->answer);
}

static int run(int argc, char **argv)
{
	static const struct query_syntax syntax = { help, "o:", options, take_option };
	_cleanup_(query_done) struct query query = QUERY_INIT;
	_cleanup_(conversion_done) struct conversion conversion = {};
	int status = query_parse(&query, &syntax, &conversion, argc, argv);
	bool is_pprof = text_equal(conversion.format, "pprof");

	if (status != QUERY_PARSED)
		return status;
	if (!is_pprof && !text_equal(conversion.format, "folded"))
		return command_refuse(argv[0], "give --to pprof or --to folded");
	if (!query_answer(&query, &query.selected.selection,
			  is_pprof ? PPROF_DETAILS : FOLDED_DETAILS, &conversion.answer))
		return conversion.answer.status;
	report_missing_symbols(&query.frames);
	status = is_pprof ? output_write_binary(query.output, write_pprof, &conversion) :
			    output_write(query.output, write_folded, &conversion);
	return status ?: conversion.answer.status;
}

const struct command convert_command = { "convert", "write samples as pprof or folded stacks",
					 run };
