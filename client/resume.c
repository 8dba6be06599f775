/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "commands.h"
#include "control/protocol.h"
#include "daemon_arguments.h"

static int run_resume(int argc, char **argv)
{
	return run_session_method(argc, argv, CONTROL_METHOD("Resume"),
				  "Usage: perfkeep resume NAME\n"
				  "Go on sampling, into a new segment.\n\n" SOCKET_HELP
				  "\nExample:\n  perfkeep resume default\n");
}

const struct command resume_command = { "resume", "go on after a pause", run_resume };
