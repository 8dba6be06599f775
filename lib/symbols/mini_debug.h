/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* mini_debug.h: MiniDebugInfo, the compressed symbol table in Fedora's and RHEL's binaries. */
#pragma once

#define MINI_DEBUG_SECTION ".gnu_debugdata"

struct elf_file;

/*
 * Gives a descriptor for the ELF file inside, which the caller closes. -ENOENT if there is none,
 * -EBADMSG if it is damaged or too large.
 */
int mini_debug_open(const struct elf_file *binary);
