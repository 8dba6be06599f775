/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* flamegraph.h: the page that the commands flamegraph and diff write. */
#pragma once

#include "query.h"

/* Takes one answer, or two to compare. Returns the exit status. */
int write_flame_page(const struct query *query, const struct answer *answers, size_t n_answers);
