/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* stack_memory.h: reads the stack of a running thread, in a way that it cannot notice. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define STACK_MEMORY_MAX_BYTES 65536

/*
 * Reads upward from the address, and returns the number of bytes or a negative errno. May block.
 *
 * It keeps within one private, writable, anonymous mapping, so no file, device or guard page is
 * touched, and stops before a page that is swapped out or left to userfaultfd. It goes through
 * untouched pages only on the way to one that is in use. The kernel then maps its shared page of
 * zeros there, which takes none of the process's memory.
 */
ssize_t stack_memory_read(uint32_t tid, uint64_t address, void *ret, size_t size);
