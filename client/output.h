/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* output.h: where a command's result goes: a file, or standard output for NULL and "-". */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns 0 or a negative errno. A failure to write may show in ferror(out) alone. */
typedef int output_writer(void *context, FILE *out);

bool output_is_standard(const char *path);
/* Both return the exit status, having said what failed. A file left unfinished is removed. */
int output_write(const char *path, output_writer *write, void *context);
/* As output_write(), but refuses a terminal. */
int output_write_binary(const char *path, output_writer *write, void *context);
/*
 * Call it before writing what holds the kernel's addresses. It keeps others from reading new files,
 * and the one at path if that exists. Returns the exit status.
 */
int output_make_private(const char *path);
