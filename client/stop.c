/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "commands.h"
#include "control/protocol.h"
#include "daemon_arguments.h"

static int run_stop(int argc, char **argv)
{
	return run_session_method(
		argc, argv, CONTROL_METHOD("Stop"),
		"Usage: perfkeep stop NAME\n"
		"End a session. Returns once its data is sealed; the data stays in the store.\n\n" SOCKET_HELP
		"\nExample:\n  perfkeep stop default\n");
}

const struct command stop_command = { "stop", "end a session", run_stop };
