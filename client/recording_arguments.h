/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* recording_arguments.h: the RECORDING options on a command line. */
#pragma once

#include <getopt.h>

#include "record/options.h"

#define MAX_RECORDING_ARGUMENTS 64

struct recording_arguments {
	struct recording_options options;
	struct option long_options[MAX_RECORDING_ARGUMENTS];
	char short_options[3 * MAX_RECORDING_ARGUMENTS];
};

/* The command's own options come in getopt_long()'s forms; own_short starts with its flags. */
void recording_arguments_init(struct recording_arguments *arguments, const char *own_short,
			      const struct option *own_long);
void recording_arguments_done(struct recording_arguments *arguments);

/*
 * As getopt_long(), but it takes the recording options itself. A bad value or, at the end, a bad
 * combination gives '!' and fills err.
 */
int recording_arguments_next(struct recording_arguments *arguments, int argc, char **argv,
			     struct error *err);
void recording_arguments_print_help(void);
