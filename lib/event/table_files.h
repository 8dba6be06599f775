/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * table_files.h: the vendor tables, compiled in and from /etc. Each is a JSON array of entries,
 * which docs/events.md describes.
 */
#pragma once

#define TABLE_DIRECTORY "etc/perfkeep/events.d"

struct error;
struct json_object;

struct builtin_table {
	const char *name; /* NULL at the end */
	const char *text;
};

extern const struct builtin_table builtin_tables[];

/* An object that maps each file's name to its entries. Those from /etc come last, by full path. */
int table_files_read(int root_fd, struct json_object **ret, struct error *err);
