/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <getopt.h>
#include <inttypes.h>

#include "base/quantity.h"
#include "commands.h"
#include "control/client.h"
#include "daemon_arguments.h"

#define HELP                                                                                   \
	"Usage: perfkeep snapshot NAME [--last TIME | --release]\n"                            \
	"Seal what the session has, or with --overwrite write out its rings, and pin it\n"     \
	"against retention. \"perfkeep segments\" shows what is pinned.\n"                     \
	"\n"                                                                                   \
	"  --last TIME      how far back to pin (default: 5min)\n"                             \
	"  --release        release all of the session's pins instead\n" JSON_HELP SOCKET_HELP \
	"\nExamples:\n"                                                                        \
	"  perfkeep snapshot default --last 20min\n"                                           \
	"  perfkeep snapshot default --release\n"

struct arguments {
	const char *socket, *session;
	uint64_t last_ns;
	bool releases, json;
};

/* Returns an exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct arguments *ret)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },	    { "json", no_argument, NULL, 'j' },
		{ "last", required_argument, NULL, 'l' },   { "release", no_argument, NULL, 'r' },
		{ "socket", required_argument, NULL, 's' }, {},
	};
	struct error err = {};

	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (c == 'h')
			return fputs(HELP, stdout) < 0;
		if (c == '?' || c == ':')
			return command_bad_option(c, argv);
		if (c == 'l' && (parse_duration(optarg, &ret->last_ns) < 0 || ret->last_ns == 0))
			error_say(&err, -EINVAL, "--last \"%s\": expected a time, such as 5min",
				  optarg);
		if (c == 's')
			ret->socket = optarg;
		ret->json |= c == 'j';
		ret->releases |= c == 'r';
	}
	if (optind != argc - 1)
		error_say(&err, -EINVAL, "name one session");
	else if (ret->releases && ret->last_ns)
		error_say(&err, -EINVAL, "--release takes no --last");
	ret->session = argv[optind];
	return err.code ? command_misused(argv[0], &err) : -1;
}

static int print_reply(const struct arguments *arguments, struct json_object *reply)
{
	uint64_t count = json_get_u64(reply, "segments");

	printf("%s %" PRIu64 " segment%s", arguments->releases ? "Released" : "Pinned", count,
	       count == 1 ? "" : "s");
	if (count > 0)
		printf(", %s, from %s", format_size(json_get_u64(reply, "bytes")).text,
		       format_local_time(json_get_u64(reply, "start_ns")).text);
	puts(".");
	return EXIT_SUCCESS;
}

static int run_snapshot(int argc, char **argv)
{
	_cleanup_json_ struct json_object *parameters = json_object_new_object(), *reply = NULL;
	struct arguments arguments = {};
	int status = parse_arguments(argc, argv, &arguments);
	struct error err;

	if (status >= 0)
		return status;
	json_set_text(parameters, "name", arguments.session);
	if (arguments.last_ns)
		json_set_u64(parameters, "last_ns", arguments.last_ns);
	if (control_call(control_socket_path(arguments.socket),
			 arguments.releases ? CONTROL_METHOD("Release") :
					      CONTROL_METHOD("Snapshot"),
			 parameters, &reply, &err) < 0)
		return command_fail(&err);
	if (json_get_u64(reply, "left_out"))
		command_warn("max-pinned leaves no room for the %" PRIu64 " before those",
			     json_get_u64(reply, "left_out"));
	return arguments.json ? command_print_json(reply) : print_reply(&arguments, reply);
}

const struct command snapshot_command = { "snapshot", "keep a session's last minutes",
					  run_snapshot };
