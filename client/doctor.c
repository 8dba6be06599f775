/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/thread.h"
#include "capture/perf_opener.h"
#include "commands.h"
#include "control/client.h"
#include "daemon_arguments.h"
#include "record/checkup.h"
#include "store/layout.h"
#include "table.h"

#define HELP                                                                                     \
	"Usage: perfkeep doctor\n"                                                               \
	"Show what the daemon can and cannot do on this host, with a remedy for each lack.\n"    \
	"Without a daemon, show what \"perfkeep record\" can do for you. The exit status is 1\n" \
	"if anything is \"missing\"; what is \"limited\" does not stop the default recording.\n" \
	"\n" JSON_HELP SOCKET_HELP "\nExample:\n  perfkeep doctor || echo 'perfkeep needs help'\n"

#define PATIENCE_S 10

struct consultation {
	const char *socket;
	struct json_object *status, *checkup;
	struct error err;
};

static void *ask_daemon(void *argument)
{
	struct consultation *c = argument;

	c->err.code = control_call(c->socket, CONTROL_METHOD("Status"), NULL, &c->status, &c->err);
	if (c->err.code == 0)
		c->err.code = control_call(c->socket, CONTROL_METHOD("Doctor"), NULL, &c->checkup,
					   &c->err);
	return NULL;
}

/* On a thread, since a daemon that hangs is a finding. The thread is then left to the exit. */
static int consult(const char *socket, struct json_object **ret_status,
		   struct json_object **ret_checkup, struct error *err)
{
	struct timespec deadline =
		timespec_from_ns(clock_now_ns(CLOCK_MONOTONIC) + PATIENCE_S * NS_PER_SEC);
	static struct consultation c;
	pthread_t thread;
	int r;

	c.socket = socket;
	r = thread_start("pk-doctor", ask_daemon, &c, &thread);
	if (r < 0)
		return error_set(err, r, "cannot start a thread");
	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
		return error_say(err, -ETIMEDOUT, "no answer from the daemon at %s in %d s", socket,
				 PATIENCE_S);
	*ret_status = c.status;
	*ret_checkup = c.checkup;
	*err = c.err;
	return err->code;
}

static void check_session(struct json_object *findings, struct json_object *session)
{
	const char *state = json_get_text(session, "state") ?: "unknown";
	const char *name = json_get_text(session, "name") ?: "";
	const char *error = json_get_text(session, "error");
	char label[SESSION_NAME_MAX + 16];
	struct error err;

	snprintf(label, sizeof(label), "session %s", name);
	error_say(&err, 0, "%s", state);
	if (error) {
		error_say(&err, -EIO, "%s", error);
		error_remedy(&err, "%s",
			     json_get_text(session, "remedy") ?:
				     "remove the cause, and the daemon resumes by itself");
	} else if (text_equal(state, "paused")) {
		err.code = -EAGAIN;
		error_remedy(&err, "run \"perfkeep resume %s\"", name);
	}
	checkup_add(findings, label, error ? CHECKUP_NEEDED : CHECKUP_OPTIONAL, &err);
}

static void check_sessions(struct json_object *findings, struct json_object *sessions)
{
	struct error err;

	for (size_t i = 0; i < json_length(sessions); i++)
		check_session(findings, json_object_array_get_idx(sessions, i));
	if (json_length(sessions) > 0)
		return;
	error_say(&err, -ENOENT, "there is none, so nothing is being recorded");
	error_remedy(&err, "add one to the configuration, or run \"perfkeep start NAME\"");
	checkup_add(findings, "sessions", CHECKUP_OPTIONAL, &err);
}

/* Queries read the store themselves, so this is about the caller's rights. */
static void check_store(struct json_object *findings, const char *store)
{
	struct statvfs disk = {};
	struct error err;
	_cleanup_close_ int fd = store_open(store, &err);

	if (fd >= 0 && fstatvfs(fd, &disk) < 0)
		error_errno(&err, "cannot examine the disk of %s", store);
	else if (fd >= 0)
		error_say(&err, 0, "%s, on a disk with %s free", store,
			  format_size((uint64_t)disk.f_bavail * disk.f_frsize).text);
	if (err.code && !err.remedy[0])
		error_remedy(&err, "restart the daemon, which makes its store");
	checkup_add(findings, "store", CHECKUP_NEEDED, &err);
}

/* Recording goes on for now, which is why these are easily missed. */
static void check_upkeep(struct json_object *findings, const char *name, enum checkup_weight weight,
			 const char *error, const char *remedy)
{
	struct error err;

	if (!error)
		return;
	error_say(&err, -EIO, "%s", error);
	error_remedy(&err, "%s", remedy);
	checkup_add(findings, name, weight, &err);
}

static int examine_daemon(const char *socket, struct json_object *findings, struct error *err)
{
	_cleanup_json_ struct json_object *status = NULL, *checkup = NULL;
	struct json_object *daemon, *abilities;
	int r = consult(socket, &status, &checkup, err);

	if (r < 0)
		return r;
	daemon = json_get(status, "daemon", json_type_object);
	error_say(err, 0, "perfkeepd %s answers at %s", json_get_text(daemon, "version"), socket);
	checkup_add(findings, "daemon", CHECKUP_NEEDED, err);
	check_sessions(findings, json_get(status, "sessions", json_type_array));
	check_store(findings, json_get_text(daemon, "state_dir") ?: "");
	check_upkeep(findings, "retention", CHECKUP_NEEDED,
		     json_get_text(json_get(status, "store", json_type_object), "error"),
		     "remove the cause, or the store may outgrow its limits");
	check_upkeep(findings, "configuration", CHECKUP_OPTIONAL,
		     json_get_text(daemon, "reload_error"),
		     "mend the file and run \"perfkeep reload\", or the next start may fail");

	abilities = json_get(checkup, "findings", json_type_array);
	for (size_t i = 0; i < json_length(abilities); i++)
		json_append(findings, json_object_get(json_object_array_get_idx(abilities, i)));
	return 0;
}

/* Returns whose abilities the findings describe. */
static const char *examine(const char *socket_option, struct json_object *findings)
{
	struct error err;
	int r = examine_daemon(control_socket_path(socket_option), findings, &err);
	/* Where none was ever set up and none is asked for, a daemon is not needed. */
	bool expected = r != -ENOENT || socket_option || getenv("PERFKEEP_SOCKET");

	if (r == 0)
		return "daemon";
	if (!err.remedy[0])
		error_remedy(&err, "see \"journalctl -u perfkeep\", and restart the daemon");
	checkup_add(findings, "daemon", expected ? CHECKUP_NEEDED : CHECKUP_OPTIONAL, &err);
	checkup_run(&perf_opener_direct, findings);
	return "caller";
}

static bool any_missing(struct json_object *findings)
{
	for (size_t i = 0; i < json_length(findings); i++)
		if (text_equal(json_get_text(json_object_array_get_idx(findings, i), "result"),
			       "missing"))
			return true;
	return false;
}

static int print_findings(struct json_object *findings)
{
	_cleanup_(table_done) struct table table = { .align = "lll" };

	for (size_t i = 0; i < json_length(findings); i++) {
		struct json_object *finding = json_object_array_get_idx(findings, i);
		const char *remedy = json_get_text(finding, "remedy");

		table_add(&table, "%s", json_get_text(finding, "result"));
		table_add(&table, "%s", json_get_text(finding, "name"));
		table_add(&table, "%s", json_get_text(finding, "detail"));
		if (remedy) {
			table_add(&table, " ");
			table_add(&table, " ");
			table_add(&table, "remedy: %s", remedy);
		}
	}
	return table_print(&table, stdout);
}

static int run_doctor(int argc, char **argv)
{
	_cleanup_json_ struct json_object *report = json_object_new_object();
	struct json_object *findings = json_set(report, "findings", json_object_new_array());
	struct daemon_arguments arguments = {};
	int result = daemon_arguments_parse(&arguments, argc, argv, HELP);
	const char *subject;

	if (result >= 0)
		return result;
	if (arguments.session)
		return command_refuse(argv[0], "unexpected argument \"%s\"", arguments.session);
	subject = examine(arguments.socket, findings);
	json_set_text(report, "subject", subject);
	json_set_bool(report, "healthy", !any_missing(findings));
	if (!arguments.json && text_equal(subject, "caller"))
		puts("No daemon answers, so this is what \"perfkeep record\" can do for you.\n");
	result = arguments.json ? command_print_json(report) : print_findings(findings);
	return any_missing(findings) ? EXIT_FAILURE : result;
}

const struct command doctor_command = { "doctor", "show what works here, and how to mend the rest",
					run_doctor };
