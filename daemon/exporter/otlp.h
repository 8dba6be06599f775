/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* otlp.h: OpenTelemetry's profiles signal over HTTP. */
#pragma once

#include "destination.h"

extern const struct destination_type otlp_type;
