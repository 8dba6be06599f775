/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* off_cpu.h: what the off-CPU programs and their owner share. Times are perf_clock.h's. */
#pragma once

#include <linux/types.h>

#define OFF_CPU_RING_BYTES (4 << 20)
#define OFF_CPU_MAX_TARGETS 4096
#define OFF_CPU_MAX_FRAMES 127
#define OFF_CPU_MAX_REGISTERS 34
#define OFF_CPU_MAX_STACK_BYTES (60 << 10)
/* A stack is copied in aligned pieces, of which none crosses a page. */
#define OFF_CPU_PIECE_BYTES 1024
#define OFF_CPU_PAUSED (~0ULL)

enum off_cpu_scope {
	OFF_CPU_HOST,
	OFF_CPU_PROCESSES, /* the targets, and what they start */
	OFF_CPU_COMMAND, /* likewise, but the wait that the target is in does not count */
	OFF_CPU_CGROUPS, /* the targets, and those below them */
	OFF_CPU_UNIT,
};

/* Fixed when the programs are loaded. */
struct off_cpu_settings {
	__u64 threshold_ns;
	__u32 scope;
	__u32 pid_namespace; /* its inode number */
	__u32 stack_bytes; /* with the piece that the stack pointer is in */
	__u32 register_words, sp_word; /* of the kernel's struct pt_regs; the loader sets them */
	char unit[256];
};

/* Mapped by the owner. */
struct off_cpu_controls {
	__u64 begin_ns; /* no earlier time counts; or OFF_CPU_PAUSED */
	__u64 spacing_ns; /* between records, at the rate cap */
	__u64 due_ns; /* when the records so far would have been made, had they kept that spacing */
	__u64 lost;
	__u64 n_targets;
	__u64 targets[OFF_CPU_MAX_TARGETS]; /* process or cgroup ids, ascending */
};

/* A wait, or a part of one. The stack follows, from the piece that the stack pointer is in. */
struct off_cpu_record {
	__u64 time_ns;
	__u64 blocked_ns, runnable_ns; /* weights, of which one may be 0 */
	__u64 cgroup;
	__u32 pid, tid;
	__u32 cpu; /* that the thread left */
	__u32 n_frames;
	__u32 has_registers;
	__u32 stack_bytes;
	__u64 registers[OFF_CPU_MAX_REGISTERS];
	__u64 frames[OFF_CPU_MAX_FRAMES]; /* the kernel's, without the scheduler's own */
};
