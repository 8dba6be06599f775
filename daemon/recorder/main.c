/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <signal.h>
#include <sys/stat.h>
#include <utlist.h>

#include "arguments.h"
#include "base/file.h"
#include "log.h"
#include "main_loop.h"
#include "manager.h"
#include "methods.h"
#include "record/recording.h"
#include "service.h"
#include "store/layout.h"

const struct log_identity log_identity = { "perfkeepd", "PERFKEEP_SESSION" };

static const char help[] =
	"Usage: perfkeepd [OPTION...]\n"
	"Record the host's sessions into the store, in the foreground.\n"
	"\n"
	"  --config FILE     (default: " CONFIG_DEFAULT_PATH "); conf.d/*.conf beside it follow\n"
	"  --check           check the configuration and its events, and exit\n"
	"  --socket PATH     the control socket (default: /run/perfkeep/control)\n"
	"  --state-dir DIR   the store (default: /var/lib/perfkeep)\n"
	"  --version\n";

static int check_config(const char *path)
{
	_cleanup_(config_done) struct config config = {};
	struct config_session *session;
	int status = EXIT_SUCCESS;
	struct error err;

	if (config_load(path, &config, &err) < 0) {
		log_failure(NULL, &err);
		return EXIT_FAILURE;
	}
	DL_FOREACH(config.sessions, session) {
		if (config_session_check_events(session, &err) < 0) {
			log_failure(NULL, &err);
			status = EXIT_FAILURE;
		}
	}
	if (status == EXIT_SUCCESS)
		config_print(&config, stdout);
	return status;
}

static int load_config(struct manager *manager, const char *option, struct error *err)
{
	manager->config_path = option ?: CONFIG_DEFAULT_PATH;
	if (option || config_default_exists())
		return config_load(manager->config_path, &manager->config, err);
	log_message(LOG_NOTICE, NULL, "there is no " CONFIG_DEFAULT_PATH ": using the defaults");
	daemon_limits_init(&manager->config.limits);
	return 0;
}

/* The exporter knows only the store. Without this note it tries the usual socket. */
static void note_socket(const char *store, const char *socket_path)
{
	_cleanup_close_ int store_fd = store_open(store, NULL);
	_cleanup_free_ char *path = realpath(socket_path, NULL);

	if (store_fd >= 0 && path)
		file_replace(store_fd, STORE_SOCKET, path, strlen(path), 0640);
}

static int serve(const struct arguments *arguments, struct error *err)
{
	_cleanup_(service_done) struct service service = {};
	_cleanup_(main_loop_done) struct manager manager = {};
	const char *socket_path = control_socket_path(arguments->socket);
	int r = service_init(&service, err);

	if (r == 0)
		r = load_config(&manager, arguments->config, err);
	if (r == 0)
		r = main_loop_init(&manager, store_directory(arguments->store), err);
	if (r == 0)
		r = service_attach(&service, &manager, err);
	if (r == 0)
		r = service_listen(socket_path, err);
	if (r < 0)
		return r;
	note_socket(manager.store, socket_path);
	r = control_server_new(manager.loop, r, daemon_methods, &manager, &manager.control, err);
	if (r == 0) {
		control_server_guard(manager.control, daemon_methods_guard);
		r = main_loop_run(&manager, err);
	}
	service_stop_listening(socket_path);
	return r;
}

int main(int argc, char **argv)
{
	struct arguments arguments = {};
	int status = arguments_parse(argc, argv, help, &arguments);
	struct error err;

	if (status >= 0)
		return status;
	if (arguments.check)
		return check_config(arguments.config ?: CONFIG_DEFAULT_PATH);
	signal(SIGPIPE, SIG_IGN);
	umask(0027);
	recording_prepare_process();

	if (serve(&arguments, &err) == 0)
		return EXIT_SUCCESS;
	log_failure(NULL, &err);
	return EXIT_FAILURE;
}
