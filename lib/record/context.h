/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * context.h: tells a segment of the threads, mappings and cgroups that its own samples need, each
 * just before the first that does, and of no others. That is what makes rotation cheap.
 */
#pragma once

#include "process/cgroup_table.h"
#include "process/kernel_map.h"
#include "process/mapped_file.h"
#include "process/process_table.h"
#include "record/archivist.h"
#include "record/segmenter.h"

/* No program is mapped this low. */
#define STACK_CUT_START 0x1000
#define STACK_CUT_FRAME (STACK_CUT_START + 8)

/* The host as the records applied so far describe it. */
struct context {
	struct segmenter *segmenter;
	struct archivist archivist;
	struct mapped_file_table files;
	struct process_table processes;
	struct cgroup_table cgroups;
	struct kernel_map kernel;
	uint32_t kernel_serial, stack_cut_serial;
	uint64_t modules_read_ns;
};

void context_write_kernel(struct context *context);
/* For a kernel address outside its own text. */
void context_write_kernel_code(struct context *context, uint64_t address);
/* Takes note of a KSYMBOL record. */
void context_apply_ksymbol(struct context *context, const struct ksymbol_body *symbol,
			   const char *name);

void context_write_thread(struct context *context, struct thread *thread);
void context_write_cgroup(struct context *context, struct cgroup *cgroup);
/* After its thread. state is what mapped_file_load() gave. */
void context_write_mapping(struct context *context, const struct thread *thread,
			   struct mapping *mapping, enum mapped_file_state state);
/* After its mapping. The address to record for a frame, which differs only in reused JIT code. */
uint64_t context_place_jit_frame(struct context *context, const struct thread *thread,
				 uint64_t address, uint64_t time_ns);
void context_write_stack_cut(struct context *context, const struct thread *thread);
