/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "commands.h"
#include "control/protocol.h"
#include "daemon_arguments.h"

static int run_pause(int argc, char **argv)
{
	return run_session_method(
		argc, argv, CONTROL_METHOD("Pause"),
		"Usage: perfkeep pause NAME\n"
		"Stop sampling and seal the live segment. The pause is recorded as a gap.\n\n" SOCKET_HELP
		"\nExample:\n  perfkeep pause default\n");
}

const struct command pause_command = { "pause", "stop sampling for a while", run_pause };
