/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "commands.h"
#include "control/protocol.h"
#include "daemon_arguments.h"

static int run_rotate(int argc, char **argv)
{
	return run_session_method(
		argc, argv, CONTROL_METHOD("Rotate"),
		"Usage: perfkeep rotate NAME\n"
		"Seal the live segment and start the next. Returns once it is on the disk.\n\n" SOCKET_HELP
		"\nExample:\n  perfkeep rotate default\n");
}

const struct command rotate_command = { "rotate", "seal a session's live segment now", run_rotate };
