/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* pyroscope.h: Pyroscope's push API, with pprof. */
#pragma once

#include "destination.h"

extern const struct destination_type pyroscope_type;
