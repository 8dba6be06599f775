/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The recorder's configuration file, then a drop-in. */
#include "../../daemon/recorder/configuration.h"

#include <utlist.h>

#include "../../daemon/recorder/options_meaning.h"
#include "base/json.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	return close(directory_create(AT_FDCWD, "conf.d", 0700));
}

/* The daemon starts a session from this form of its options. */
static void check_session(const struct config_session *session)
{
	_cleanup_json_ struct json_object *settings = recording_options_to_json(&session->options);
	_cleanup_(recording_options_done) struct recording_options copy = {};

	recording_options_init(&copy);
	assert(recording_options_from_json(&copy, settings, NULL) == 0);
	assert(options_mean_the_same(&session->options, &copy));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(fclosep) FILE *out = fopen("/dev/null", "we");
	_cleanup_(config_done) struct config config = {};
	const struct config_session *session;
	const uint8_t *drop_in;
	size_t drop_in_size;
	struct error err;

	fuzz_write_file("perfkeep.conf", bytes, fuzz_split(bytes, size, &drop_in, &drop_in_size));
	fuzz_write_file("conf.d/input.conf", drop_in, drop_in_size);
	if (!succeeds(config_load("./perfkeep.conf", &config, &err)))
		return 0;
	config_print(&config, out);
	DL_FOREACH(config.sessions, session)
		check_session(session);
	return 0;
}
