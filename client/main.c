/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "commands.h"

#define LIST_COMMAND(name) &name##_command,
static const struct command *const commands[] = { FOR_EACH_COMMAND(LIST_COMMAND) NULL };

static void print_help(FILE *out)
{
	fputs("Usage: perfkeep COMMAND [OPTION...]\n\nCommands:\n", out);
	for (const struct command *const *c = commands; *c; c++)
		fprintf(out, "  %-11s %s\n", (*c)->name, (*c)->summary);
	fputs("\n\"perfkeep COMMAND --help\" gives a command's options and examples.\n", out);
}

static int run_command(int argc, char **argv)
{
	const char *nearest = "help";

	for (const struct command *const *c = commands; *c; c++) {
		const char *name = (*c)->name;

		if (text_equal(argv[0], name))
			return (*c)->run(argc, argv);
		if (text_distance(argv[0], name) < text_distance(argv[0], nearest))
			nearest = name;
	}
	command_warn("unknown command \"%s\"; the nearest is \"%s\"", argv[0], nearest);
	return EXIT_USAGE;
}

/* These two may also come before the command, and then stand in for their variables. */
static void take_leading_options(int *argc, char ***argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{},
	};
	int n_taken = 0;

	for (int c; (c = getopt_long(*argc, *argv, "+:", options, NULL)) == 's' || c == 'd';
	     n_taken = optind - 1)
		setenv(c == 's' ? "PERFKEEP_SOCKET" : "PERFKEEP_STATE_DIR", optarg, true);
	*argc -= n_taken;
	*argv += n_taken;
	optind = 0;
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	take_leading_options(&argc, &argv);

	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
	    text_equal(argv[1], "help"))
		print_help(stdout);
	else if (text_equal(argv[1], "--version"))
		puts(PACKAGE_STRING);
	else
		status = run_command(argc - 1, argv + 1);

	if (fflush(stdout) != 0 || ferror(stdout)) {
		command_warn("cannot write the output: %s", error_text(negative_errno()));
		return EXIT_FAILURE;
	}
	return status;
}
