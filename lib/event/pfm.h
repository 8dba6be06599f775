/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * pfm.h: the names of Intel's, AMD's and Arm's events, from libpfm4. Loading that library dirties
 * 1 MB, so each call loads it and unloads it again. Any thread may call.
 */
#pragma once

#include <stdint.h>

struct error;

struct pfm_code {
	uint32_t type;
	uint64_t config, config1, config2;
};

/* Takes "event.umask" and libpfm4's own forms. Returns 1, or 0 if the name is not known. */
int pfm_encode(const char *name, struct pfm_code *ret, struct error *err);

/* The strings last for the call. */
typedef void (*pfm_event_fn)(const char *name, const char *description, const struct pfm_code *code,
			     void *context);
/* Visits the events of this CPU, or none if the library is not installed. */
void pfm_foreach(pfm_event_fn visit, void *context);
