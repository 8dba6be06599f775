/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* debuginfod.h: debug files from the servers in $DEBUGINFOD_URLS. */
#pragma once

#include "base/build_id.h"

struct debuginfod;
struct error;

int debuginfod_new(struct debuginfod **ret, struct error *err);
void debuginfod_free(struct debuginfod *debuginfod);
/* Blocks while it downloads. Gives a descriptor for the caller to close. */
int debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id);
