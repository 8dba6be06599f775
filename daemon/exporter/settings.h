/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* settings.h: loads the exporter's sections of the configuration. */
#pragma once

#include <stdio.h>

#include "section.h"

#define MAX_DESTINATIONS 16

struct settings {
	struct section destinations[MAX_DESTINATIONS]; /* only the enabled ones */
	size_t n_destinations;
	struct section metrics;
	struct config_files files;
};

/* Zero-initialise the settings, and call settings_done() on failure too. The path may be NULL. */
int settings_load(struct settings *settings, const char *path, struct error *err);
void settings_done(struct settings *settings);
/* What all the files come to, as one file. */
void settings_print(const struct settings *settings, FILE *out);
