/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* off_cpu_sample.h: a record of the off-CPU programs, as the sample that the kernel might write. */
#pragma once

#include <stdbool.h>

#include "capture/bpf/off_cpu.h"
#include "capture/records.h"

/* The kernel gives this id to no event. */
#define OFF_CPU_SAMPLE_ID 0
/* The leaf of time spent runnable. No kernel has code here. */
#define OFF_CPU_RUNNABLE_ADDRESS UINT64_C(0xffffffffffffe000)
#define OFF_CPU_RUNNABLE_NAME "[runnable]"

/* Tells the programs where a thread's user registers are kept on this architecture. */
void off_cpu_describe_registers(struct off_cpu_settings *settings);

/*
 * Builds the sample of the record's blocked or runnable time in RECORD_MAX_BYTES of space. The attr
 * says whether it has stacks.
 */
const struct perf_event_header *off_cpu_sample_build(const struct off_cpu_record *record,
						     bool runnable,
						     const struct perf_event_attr *attr,
						     uint64_t *space);
