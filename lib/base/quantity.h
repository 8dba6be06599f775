/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* quantity.h: numbers, sizes and durations, as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The parsers ignore letter case and surrounding blanks. They return -EINVAL or -ERANGE. */

/* "99", "10k", "1.5M": powers of 1000. */
int parse_count(const char *text, uint64_t *ret);
/* "4096", "64K", "1.5 GiB", "2GB": powers of 1024, however they are spelled. */
int parse_size(const char *text, uint64_t *ret_bytes);
/* "500ms", "5min", "1h 30m", "7 days". A bare number is seconds. */
int parse_duration(const char *text, uint64_t *ret_ns);
/* yes/no, true/false, on/off, 1/0 */
int parse_bool(const char *text, bool *ret);

/* Returned by value, so that format_size(n).text can be an argument. */
struct formatted {
	char text[40];
};

/* "1.5 MiB" */
struct formatted format_size(uint64_t bytes);
/* "250ms", "1.5s", "2h 5min" */
struct formatted format_duration(uint64_t ns);
/* "2027-01-02 14:03:00", in the local zone */
struct formatted format_local_time(uint64_t wall_ns);
/* "2027-01-02T14:03:00.250Z" */
struct formatted format_iso_time(uint64_t wall_ns);
