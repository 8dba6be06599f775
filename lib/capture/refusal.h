/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* refusal.h: why perf_event_open() said no, and what to do about it. */
#pragma once

struct error;
struct perf_open_request;

/* Fills err and returns code. what names the event. */
int refusal_explain(const struct perf_open_request *request, const char *what, int code,
		    struct error *err);
