/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* extract.h: the extraction that the commands extract, report and bundle start with. */
#pragma once

#include "profile/extract.h"
#include "query.h"

/* Reports on standard error all that is missing. On failure it leaves no file in the extract. */
int query_extract(struct query *query, struct extract *extract);
