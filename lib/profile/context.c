/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/context.h"

#include <errno.h>

#include "base/macros.h"
#include "base/text.h"

#define TRACE_FLAG_HARDIRQ 0x08
#define TRACE_FLAG_SOFTIRQ 0x10
#define TRACE_FLAG_NMI 0x40

static const char *const names[] = {
	[CONTEXT_ANY] = "any",	       [CONTEXT_TASK] = "task", [CONTEXT_SOFTIRQ] = "softirq",
	[CONTEXT_HARDIRQ] = "hardirq", [CONTEXT_NMI] = "nmi",	[CONTEXT_UNKNOWN] = "unknown",
};

/* For x86-64, arm64 and sparc64. A name that ends in '_' is a prefix. */
static const struct {
	const char *name;
	enum context_marker marker;
} markers[] = {
	{ "handle_softirqs", MARKER_SOFTIRQ },
	{ "__do_softirq", MARKER_SOFTIRQ },

	{ "common_interrupt", MARKER_HARDIRQ },
	{ "__common_interrupt", MARKER_HARDIRQ },
	{ "asm_common_interrupt", MARKER_HARDIRQ },
	{ "sysvec_", MARKER_HARDIRQ },
	{ "__sysvec_", MARKER_HARDIRQ },
	{ "asm_sysvec_", MARKER_HARDIRQ },
	{ "fred_sysvec_", MARKER_HARDIRQ },
	{ "do_IRQ", MARKER_HARDIRQ },
	{ "smp_apic_timer_interrupt", MARKER_HARDIRQ },
	{ "el1h_64_irq_handler", MARKER_HARDIRQ },
	{ "el0t_64_irq_handler", MARKER_HARDIRQ },
	{ "el1_interrupt", MARKER_HARDIRQ },
	{ "el0_interrupt", MARKER_HARDIRQ },
	{ "gic_handle_irq", MARKER_HARDIRQ },
	{ "handler_irq", MARKER_HARDIRQ },
	{ "timer_interrupt", MARKER_HARDIRQ },

	{ "asm_exc_nmi", MARKER_NMI },
	{ "exc_nmi", MARKER_NMI },
	{ "fred_exc_nmi", MARKER_NMI },
	{ "end_repeat_nmi", MARKER_NMI },
	{ "default_do_nmi", MARKER_NMI },
	{ "do_nmi", MARKER_NMI },
	{ "nmi_handle", MARKER_NMI },
	{ "perfctr_irq", MARKER_NMI },

	{ "irq_exit", MARKER_IRQ_EXIT },
	{ "irq_exit_rcu", MARKER_IRQ_EXIT },
	{ "__irq_exit_rcu", MARKER_IRQ_EXIT },
	{ "irqentry_exit", MARKER_IRQ_EXIT },
	{ "irqentry_exit_", MARKER_IRQ_EXIT },
	{ "preempt_schedule_irq", MARKER_IRQ_EXIT },
	{ "do_notify_resume", MARKER_IRQ_EXIT },
};

const char *context_name(enum context context)
{
	return names[context];
}

int context_parse(const char *name, enum context *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcasecmp(name, names[i]) == 0) {
			*ret = i;
			return 0;
		}
	return -EINVAL;
}

enum context context_of_trace_flags(uint8_t flags)
{
	/* The flags of the contexts that were interrupted are set as well. */
	if (flags & TRACE_FLAG_NMI)
		return CONTEXT_NMI;
	if (flags & TRACE_FLAG_HARDIRQ)
		return CONTEXT_HARDIRQ;
	return flags & TRACE_FLAG_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

enum context_marker context_marker_of(const char *kernel_function)
{
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		const char *rest = text_after(kernel_function, markers[i].name);

		/* Compilers add the likes of ".isra.0" and ".cold". */
		if (rest && (*rest == '\0' || *rest == '.' || rest[-1] == '_'))
			return markers[i].marker;
	}
	return MARKER_NONE;
}

void context_walk_step(struct context_walk *walk, enum context_marker marker)
{
	static const enum context verdicts[] = {
		[MARKER_SOFTIRQ] = CONTEXT_SOFTIRQ,
		[MARKER_HARDIRQ] = CONTEXT_HARDIRQ,
		[MARKER_NMI] = CONTEXT_NMI,
		[MARKER_UNNAMED] = CONTEXT_UNKNOWN,
	};

	walk->left_interrupt |= marker == MARKER_IRQ_EXIT;
	if (walk->verdict == CONTEXT_ANY && !(marker == MARKER_HARDIRQ && walk->left_interrupt))
		walk->verdict = verdicts[marker];
}
