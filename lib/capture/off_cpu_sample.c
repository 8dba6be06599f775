/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/off_cpu_sample.h"

#include <string.h>

#include "base/macros.h"

/* Places in the kernel's struct pt_regs, in words. */
#ifdef __x86_64__
#define REGISTER_WORDS 21
#define SP_WORD 19

static size_t word_of_perf_register(size_t number)
{
	/* ax bx cx dx si di bp sp ip flags cs ss, four that are not kept, r8 to r15 */
	static const uint8_t words[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20,
					 0,  0, 0,  0,	9,  8,	7, 6,  3,  2,  1,  0 };

	return words[number];
}

static bool is_32_bit(const __u64 *registers)
{
	return (uint16_t)registers[17] == 0x23; /* the code segment */
}
#else /* arm64: the programs are built for no other */
#define REGISTER_WORDS 34
#define SP_WORD 31

static size_t word_of_perf_register(size_t number)
{
	return number;
}

static bool is_32_bit(const __u64 *registers)
{
	return registers[33] & 0x10; /* in pstate */
}
#endif

void off_cpu_describe_registers(struct off_cpu_settings *settings)
{
	settings->register_words = REGISTER_WORDS;
	settings->sp_word = SP_WORD;
}

static uint64_t *add_chain(uint64_t *out, const struct off_cpu_record *record, bool runnable)
{
	uint64_t *length = out++;

	*out++ = PERF_CONTEXT_KERNEL;
	if (runnable)
		*out++ = OFF_CPU_RUNNABLE_ADDRESS;
	out = mempcpy(out, record->frames, record->n_frames * sizeof(*out));
	*length = out - length - 1;
	return out;
}

static uint64_t *add_user_state(uint64_t *out, const struct off_cpu_record *record, uint64_t mask)
{
	size_t skipped = MIN(record->registers[SP_WORD] % OFF_CPU_PIECE_BYTES, record->stack_bytes);
	size_t size = record->has_registers ? (record->stack_bytes - skipped) / 8 * 8 : 0;

	*out++ = !record->has_registers	      ? PERF_SAMPLE_REGS_ABI_NONE :
		 is_32_bit(record->registers) ? PERF_SAMPLE_REGS_ABI_32 :
						PERF_SAMPLE_REGS_ABI_64;
	for (; record->has_registers && mask; mask &= mask - 1)
		*out++ = record->registers[word_of_perf_register(__builtin_ctzll(mask))];
	*out++ = size;
	if (size) {
		out = mempcpy(out, (const uint8_t *)(record + 1) + skipped, size);
		*out++ = size;
	}
	return out;
}

const struct perf_event_header *off_cpu_sample_build(const struct off_cpu_record *record,
						     bool runnable,
						     const struct perf_event_attr *attr,
						     uint64_t *space)
{
	struct sample_head *head = (struct sample_head *)space;
	uint64_t *out = (uint64_t *)(head + 1),
		 blocked_at = record->n_frames ? record->frames[0] : 0;

	*out++ = runnable ? record->runnable_ns : record->blocked_ns;
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		out = add_chain(out, record, runnable);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		out = add_user_state(out, record, attr->sample_regs_user);
	*out++ = record->cgroup;
	*head = (struct sample_head){
		.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, (out - space) * 8 },
		.id = OFF_CPU_SAMPLE_ID,
		.ip = runnable ? OFF_CPU_RUNNABLE_ADDRESS : blocked_at,
		.pid = record->pid,
		.tid = record->tid,
		.time_ns = record->time_ns,
		.cpu = record->cpu,
	};
	return &head->header;
}
