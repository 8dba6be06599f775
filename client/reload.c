/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "commands.h"
#include "control/client.h"
#include "daemon_arguments.h"

#define HELP                                                                                  \
	"Usage: perfkeep reload\n"                                                            \
	"Have the daemon read its configuration again. Only sessions that changed restart,\n" \
	"and a bad file changes nothing. Returns once they are sampling.\n"                   \
	"\n" JSON_HELP SOCKET_HELP "\nExample:\n  perfkeepd --check && perfkeep reload\n"

/* A session that cannot start yet is retried by the daemon, and does not undo the reload. */
static void print_change(struct json_object *session)
{
	const char *name = json_get_text(session, "name"), *error = json_get_text(session, "error");
	const char *remedy = json_get_text(session, "remedy");

	printf("%s: %s\n", name, error ? "failed" : json_get_text(session, "change"));
	if (error)
		command_warn("%s: %s%s%s", name, error, remedy ? "; " : "", remedy ?: "");
}

static int run_reload(int argc, char **argv)
{
	_cleanup_json_ struct json_object *reply = NULL;
	struct daemon_arguments arguments = {};
	int status = daemon_arguments_parse(&arguments, argc, argv, HELP);
	struct json_object *sessions;
	struct error err;

	if (status >= 0)
		return status;
	if (arguments.session)
		return command_refuse(argv[0], "reload takes no session");
	if (control_call(control_socket_path(arguments.socket), CONTROL_METHOD("Reload"), NULL,
			 &reply, &err) < 0)
		return command_fail(&err);
	if (arguments.json)
		return command_print_json(reply);
	sessions = json_get(reply, "sessions", json_type_array);
	for (size_t i = 0; i < json_length(sessions); i++)
		print_change(json_object_array_get_idx(sessions, i));
	return EXIT_SUCCESS;
}

const struct command reload_command = { "reload", "apply the daemon's configuration", run_reload };
