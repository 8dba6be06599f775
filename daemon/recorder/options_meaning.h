/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* options_meaning.h: compares recording options by what they would do, however they are spelled. */
#pragma once

#include "record/options.h"

/* When in doubt, they differ. */
bool options_mean_the_same(const struct recording_options *a, const struct recording_options *b);
