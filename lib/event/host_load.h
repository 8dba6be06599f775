/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* host_load.h: fills a host from sysfs and the vendor tables. */
#pragma once

#include "event/host.h"

/* Does nothing once it has succeeded. */
int event_host_load(struct event_host *host, struct error *err);
