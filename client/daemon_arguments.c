/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon_arguments.h"

#include <getopt.h>

#include "command.h"
#include "control/client.h"

int daemon_arguments_parse(struct daemon_arguments *arguments, int argc, char **argv,
			   const char *help)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "session", required_argument, NULL, 'n' },
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{},
	};

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (c) {
		case 'h':
			fputs(help, stdout);
			return EXIT_SUCCESS;
		case 'j':
			arguments->json = true;
			break;
		case 'n':
			arguments->session = optarg;
			break;
		case 's':
			arguments->socket = optarg;
			break;
		case 'd':
			arguments->state_dir = optarg;
			break;
		default:
			return command_bad_option(c, argv);
		}
	}
	if (optind < argc && !arguments->session)
		arguments->session = argv[optind++];
	if (optind == argc)
		return -1;
	return command_refuse(argv[0], "unexpected argument \"%s\"", argv[optind]);
}

int run_session_method(int argc, char **argv, const char *method, const char *help)
{
	_cleanup_json_ struct json_object *parameters = json_object_new_object();
	struct daemon_arguments arguments = {};
	int status = daemon_arguments_parse(&arguments, argc, argv, help);
	struct error err;

	if (status >= 0)
		return status;
	if (!arguments.session)
		return command_refuse(argv[0], "which session?");
	json_set_text(parameters, "name", arguments.session);
	if (control_call(control_socket_path(arguments.socket), method, parameters, NULL, &err) < 0)
		return command_fail(&err);
	return EXIT_SUCCESS;
}
