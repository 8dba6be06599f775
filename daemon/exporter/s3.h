/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* s3.h: "type = s3", a raw archive of segments and their symbols. See store/bucket_layout.h. */
#pragma once

#include "destination.h"

extern const struct destination_type s3_type;
