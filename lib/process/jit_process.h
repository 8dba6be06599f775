/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* jit_process.h: one process that jit_names.h follows. Only jit_process_serve() does I/O. */
#pragma once

#include <sys/types.h>

#include "base/build_id.h"
#include "symbols/jit_catalog.h"

#define JIT_PATH "/[JIT]"

struct jit_names;
struct jit_process;
struct unwind_region;

/* For jit_names_follow(). NULL when out of memory. */
struct jit_process *jit_process_new(struct jit_names *names, pid_t pid, uint64_t time_ns,
				    uint64_t exec_ns);
/* On the thread: does what is due, and returns when more will be. Frees a released process. */
uint64_t jit_process_serve(struct jit_process *process, bool flush);

/* A JVM writes its map as it exits, and its /tmp may be emptied soon after. Accepts NULL. */
void jit_process_exited(struct jit_process *process);
/*
 * When its last sample is past, or it has gone on to another program. Its map is read once more.
 * Accepts NULL.
 */
void jit_process_release(struct jit_process *process);
/* The id of its file, from this segment on. */
struct build_id jit_process_begin_segment(struct jit_process *process);
/* False for a moment after its map has changed, while a sample of that time had better wait. */
bool jit_process_is_current(struct jit_process *process, uint64_t time_ns);
/* Narrows *region to the code at the address, if that has unwind rules of its own. */
void jit_process_find_rules(struct jit_process *process, uint64_t address, uint64_t time_ns,
			    struct unwind_region *region);
/* The address to record for a frame: the same, or one from JIT_PLANES_START up. */
uint64_t jit_process_place(struct jit_process *process, uint64_t address, uint64_t time_ns);
