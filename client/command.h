/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* command.h: what the subcommands share. Each lives in the file of its name. */
#pragma once

#include "base/error.h"

struct json_object;

enum {
	EXIT_USAGE = 2,
};

struct command {
	const char *name;
	const char *summary; /* one line for "perfkeep --help" */
	/* argv[0] is the subcommand's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* These print to standard error, escaping what a terminal would act on. */
void command_warn(const char *format, ...) _printf_(1, 2);
/* Prints the message and its remedy. Returns EXIT_FAILURE. */
int command_fail(const struct error *err);
/* Prints the message, its remedy and where to find help. Returns EXIT_USAGE. */
int command_misused(const char *name, const struct error *err);
/* The same, for a fault that the command finds itself. */
int command_refuse(const char *name, const char *format, ...) _printf_(2, 3);
/* Returns EXIT_FAILURE. */
int command_out_of_memory(void);
/* For getopt_long()'s '?' and ':' (start the short options with ':'). Returns EXIT_USAGE. */
int command_bad_option(int result, char **argv);

/* Prints to standard output. Returns the exit status. */
int command_print_json(struct json_object *value);
/* The same, for what json_format() gave. */
int command_print_formatted(const char *json);
