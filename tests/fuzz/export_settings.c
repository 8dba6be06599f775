/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The exporter's sections of the configuration. Loading them opens nothing that they name. */
#include "../../daemon/exporter/http_syntax.h"
#include "../../daemon/exporter/settings.h"
#include "fuzz.h"
#include "log.h"

const struct log_identity log_identity;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(fclosep) FILE *out = fopen("/dev/null", "we");
	_cleanup_(settings_done) struct settings settings = {};
	struct error err;

	fuzz_write_file("perfkeep.conf", bytes, size);
	if (!succeeds(settings_load(&settings, "./perfkeep.conf", &err)))
		return 0;
	settings_print(&settings, out);
	for (size_t i = 0; i < settings.n_destinations; i++)
		free(http_url_with(section_text(&settings.destinations[i], "url"), "/v1/path"));
	return 0;
}
