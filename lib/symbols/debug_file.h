/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* debug_file.h: finds the separate debug file of a stripped binary. */
#pragma once

#include <stdbool.h>

#define DEBUG_LINK_SECTION ".gnu_debuglink"

struct elf_file;

/*
 * Looks where gdb does, under root_fd and never outside it, for a file that belongs to the binary
 * at path and has a symbol table. trust_id is false when other builds share the binary's id. The
 * file must be one that the binary's owner owns, or that everyone may read.
 *
 * Gives a descriptor that the caller closes, or -ENOENT.
 */
int debug_file_open(const struct elf_file *binary, int root_fd, const char *path, bool trust_id);
