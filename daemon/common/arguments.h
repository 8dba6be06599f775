/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* arguments.h: the command line, which is the same for both daemons. */
#pragma once

#include <stdbool.h>

/* Zero-initialise it. What was not given stays NULL. */
struct arguments {
	bool check;
	const char *config;
	const char *socket;
	const char *store;
};

/* Returns an exit status, or -1 to go on. */
int arguments_parse(int argc, char **argv, const char *help, struct arguments *ret);
