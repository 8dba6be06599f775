/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * stack_gaps.h: makes up for what the kernel leaves out of a thread's stack copies, for the samples
 * that follow. Not thread-safe. Never blocks: a worker does the reading.
 *
 * A copy ends at the first page that was never touched. Once that page has been read, it does not.
 *
 * A copy of a sigaltstack lacks the stack that the signal interrupted. That one cannot change until
 * the handler returns, so it is read once. Equal signal frames do not prove that two samples are of
 * one signal, since callers of raise() can differ in nothing but a return address. So signals are
 * watched from before the read, which serves only until the thread's next one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STACK_GAPS_MAX_THREADS 32

struct sample;
struct thread;
struct unwind_gap;

/* Set the opener, which it borrows, and zero the rest. */
struct stack_gaps {
	const struct perf_opener *opener;
	struct work_queue *readers; /* NULL until there is work */
	uint64_t rested_ns; /* when the worker will have made up for its CPU time */
	struct signal_watch *watch; /* NULL while no reading needs it */
	uint64_t signals_noted_ns;
	struct stack_reading *readings[STACK_GAPS_MAX_THREADS];
};

/*
 * For a sample whose walk was cut, where the kernel was asked for wanted_bytes of stack. Returns
 * the interrupted stack as it was at the sample's time, valid until the next call, or else NULL.
 * The thread's seen_ns must still be that of its previous sample.
 */
const struct stack_copy *stack_gaps_mend(struct stack_gaps *gaps, struct thread *thread,
					 const struct sample *sample, uint32_t wanted_bytes,
					 const struct unwind_gap *gap);
/* Forgets threads that have needed nothing for a while. */
void stack_gaps_tidy(struct stack_gaps *gaps, uint64_t now_ns);
/* Waits a little for the worker. */
void stack_gaps_done(struct stack_gaps *gaps);
