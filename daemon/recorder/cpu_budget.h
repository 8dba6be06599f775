/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * cpu_budget.h: decides how far to lower sampling rates. It only computes: times come from the
 * caller.
 *
 * A rate falls only when several intervals in a row were over budget, so start-up and other
 * one-offs do not count. The costliest sessions give way first, and cheap ones are left alone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CPU_BUDGET_INTERVALS 3

/* CPUs kept busy, in each of the latest intervals. */
struct cpu_meter {
	double loads[CPU_BUDGET_INTERVALS];
	uint64_t cpu_ns; /* at the last reading */
};

/* One recording. */
struct cpu_account {
	struct cpu_meter meter; /* as it would be at the full rate */
	double share; /* of the rate asked for */
	double least_share; /* 1 if its rate cannot be altered */
	uint64_t cpu_ns; /* the caller keeps this up to date */
};

/* Zero-initialise it, then set now_ns and rest.cpu_ns. */
struct cpu_budget {
	uint64_t now_ns;
	struct cpu_meter rest; /* what no lower rate can save */
	bool exceeded; /* and no rate is left to lower */
};

/* frequency_hz is 0 for a fixed period. */
void cpu_account_init(struct cpu_account *account, uint64_t frequency_hz);

/* Ends an interval. total_cpu_ns is the whole process's, the accounts included. */
void cpu_budget_measure(struct cpu_budget *budget, uint64_t now_ns, uint64_t total_cpu_ns,
			struct cpu_account *const *accounts, size_t count);
/* Sets each account's share, so that the process keeps no more than limit_cpus busy. */
void cpu_budget_decide(struct cpu_budget *budget, double limit_cpus,
		       struct cpu_account *const *accounts, size_t count);
