/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* daemon_arguments.h: the command line of the subcommands that ask the daemon or list its store. */
#pragma once

#include <stdbool.h>

#define SOCKET_HELP \
	"  --socket PATH    the daemon's, if not $PERFKEEP_SOCKET or /run/perfkeep/control\n"
#define JSON_HELP "  --json           print JSON\n"

struct daemon_arguments {
	const char *socket; /* these are NULL when not given */
	const char *state_dir;
	const char *session;
	bool json;
};

/* Takes the session from --session or one operand. Returns an exit status, or -1 to go on. */
int daemon_arguments_parse(struct daemon_arguments *arguments, int argc, char **argv,
			   const char *help);

/* The whole of a subcommand that calls a method with a session's name. Returns the exit status. */
int run_session_method(int argc, char **argv, const char *method, const char *help);
