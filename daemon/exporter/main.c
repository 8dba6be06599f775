/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <curl/curl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>

#include "exporter.h"
#include "log.h"

const struct log_identity log_identity = { "perfkeep-exportd", "PERFKEEP_DESTINATION" };

static const char help[] =
	"Usage: perfkeep-exportd [OPTION...]\n"
	"Send the store to the configured destinations and serve metrics, in the foreground.\n"
	"\n"
	"  --config FILE     (default: " CONFIG_DEFAULT_PATH "); conf.d/*.conf beside it follow\n"
	"  --check           check the configuration, and exit\n"
	"  --state-dir DIR   the store (default: /var/lib/perfkeep)\n"
	"  --version\n";

static int check_config(const char *path, struct error *err)
{
	_cleanup_(settings_done) struct settings settings = {};
	int r = settings_load(&settings, path, err);

	if (r == 0)
		settings_print(&settings, stdout);
	return r;
}

int main(int argc, char **argv)
{
	struct arguments arguments = {};
	int r = arguments_parse(argc, argv, help, &arguments);
	struct error err;

	if (r >= 0)
		return r;
	if (arguments.socket)
		log_message(LOG_NOTICE, NULL,
			    "--socket is not needed: the store tells where that is");
	signal(SIGPIPE, SIG_IGN);
	umask(0027);
	/* Left to itself, malloc soon keeps all large blocks that were freed. */
	mallopt(M_MMAP_THRESHOLD, 2 * MIB);
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	mallopt(M_ARENA_MAX, 1); /* malloc_trim() leaves the top of any other */

	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		r = error_say(&err, -EIO, "cannot set up libcurl");
	else if (arguments.check)
		r = check_config(arguments.config ?: CONFIG_DEFAULT_PATH, &err);
	else
		r = exporter_run(&arguments, &err);
	curl_global_cleanup();
	if (r < 0)
		log_failure(NULL, &err);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
