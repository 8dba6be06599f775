/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * jit_names.h: names for code made at run time, from the perf maps of the processes that make it.
 *
 * A process's anonymous code is recorded as if it mapped a file, JIT_PATH, at offset = address.
 * That file is a symbol file in the archive, which grows as functions are sampled. A thread follows
 * the maps and writes those files. The calls here are for one other thread, and do no I/O.
 */
#pragma once

#include <sys/types.h>

#include "base/build_id.h"
#include "symbols/jit_catalog.h"

#define JIT_PATH "/[JIT]"

struct jit_names;
struct jit_process;
struct symbol_archive;
struct unwind_region;

struct jit_statistics {
	uint64_t unnamed_frames; /* sampled as their address changed hands, or past a limit */
	uint64_t dropped_lines; /* of maps too large to hold */
	uint64_t refused_maps; /* a link, another user's file, or one process too many */
	uint64_t failed_writes;
};

/* Borrows archive. NULL and errno on failure. */
struct jit_names *jit_names_new(struct symbol_archive *archive);
/*
 * After every process is released. Accepts NULL. False if the thread is stuck on a file, and so
 * may yet come back to the archive.
 */
bool jit_names_free(struct jit_names *names);

/*
 * Starts on a process that had anonymous code at time_ns. exec_ns is when it began its program, or
 * 0 if that was not seen. NULL if it cannot be followed.
 */
struct jit_process *jit_names_follow(struct jit_names *names, pid_t pid, uint64_t time_ns,
				     uint64_t exec_ns);
/*
 * Call it once the frames up to the time are placed. Returns whether their names are written, and
 * otherwise sees to it at once, and makes jit_names_fd() readable until the next call.
 */
bool jit_names_flush(struct jit_names *names, uint64_t time_ns);
int jit_names_fd(const struct jit_names *names);
struct jit_statistics jit_names_statistics(struct jit_names *names);

/* A JVM writes its map as it exits, and its /tmp may be emptied soon after. Accepts NULL. */
void jit_process_exited(struct jit_process *process);
/* When its last sample is past, or it has gone on to another program. Its map is read once more.
 * Accepts NULL. */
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
