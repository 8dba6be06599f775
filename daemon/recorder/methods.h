/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* methods.h: what the control socket offers. Their context is the manager. */
#pragma once

#include "control/server.h"

extern const struct control_method daemon_methods[];
/* Its context is the manager too. */
control_guard daemon_methods_guard;
