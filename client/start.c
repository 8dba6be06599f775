/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "commands.h"
#include "control/client.h"
#include "daemon_arguments.h"
#include "recording_arguments.h"
#include "store/layout.h"

static int print_help(void)
{
	puts("Usage: perfkeep start NAME [RECORDING]\n"
	     "Start a session in the daemon. Returns once sampling has begun.\n"
	     "\n" SOCKET_HELP);
	recording_arguments_print_help();
	puts("\nExamples:\n"
	     "  perfkeep start web --unit nginx -F 499\n"
	     "  perfkeep start faults -e page-faults -c 1 --duration 10s");
	return EXIT_SUCCESS;
}

static int run_start(int argc, char **argv)
{
	static const struct option own[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "socket", required_argument, NULL, 's' },
		{},
	};
	_cleanup_(recording_arguments_done) struct recording_arguments arguments = {};
	_cleanup_json_ struct json_object *parameters = json_object_new_object(), *reply = NULL;
	struct json_object *notes;
	const char *socket = NULL;
	struct error err;

	recording_arguments_init(&arguments, ":h", own);
	for (int c; (c = recording_arguments_next(&arguments, argc, argv, &err)) != -1;) {
		if (c == 'h')
			return print_help();
		if (c != 's')
			return c == '!' ? command_misused(argv[0], &err) :
					  command_bad_option(c, argv);
		socket = optarg;
	}
	if (optind != argc - 1)
		return command_refuse(argv[0], "give the session one name");
	if (session_name_check(argv[optind], &err) < 0)
		return command_misused(argv[0], &err);

	json_set_text(parameters, "name", argv[optind]);
	json_set(parameters, "options", recording_options_to_json(&arguments.options));
	if (control_call(control_socket_path(socket), CONTROL_METHOD("Start"), parameters, &reply,
			 &err) < 0)
		return command_fail(&err);
	notes = json_get(reply, "notes", json_type_array);
	for (size_t i = 0; i < json_length(notes); i++)
		command_warn("%s", json_object_get_string(json_object_array_get_idx(notes, i)));
	return EXIT_SUCCESS;
}

const struct command start_command = { "start", "start a session in the daemon", run_start };
