/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "log.h"

#define EXIT_USAGE 2

int arguments_parse(int argc, char **argv, const char *help, struct arguments *ret)
{
	static const struct option options[] = {
		{ "check", no_argument, NULL, 'k' },
		{ "config", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};

	for (int c; (c = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (c) {
		case 'k':
			ret->check = true;
			break;
		case 'c':
			ret->config = optarg;
			break;
		case 's':
			ret->socket = optarg;
			break;
		case 'd':
			ret->store = optarg;
			break;
		case 'h':
		case 'V':
			fputs(c == 'h' ? help : PACKAGE_STRING "\n", stdout);
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (optind == argc)
		return -1;
	log_message(LOG_ERR, NULL, "unexpected argument \"%s\"", argv[optind]);
	return EXIT_USAGE;
}
