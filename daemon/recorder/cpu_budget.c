/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cpu_budget.h"

#include <math.h>
#include <string.h>

/* Below this, a lower rate saves next to nothing and the profile is no use. */
#define LEAST_FREQUENCY_HZ 9
/* Aiming under the limit, and ignoring small gains, keeps a rate from swinging. */
#define AIM 0.8
#define LEAST_GAIN 1.25
/* Fixed periods cannot crowd out the other sessions altogether. */
#define RESERVED_SHARE 0.25

/* fmin() or fmax(): the least load has been sustained, and the greatest may come back. */
typedef double picker(double a, double b);

static void meter_add(struct cpu_meter *meter, double load)
{
	memmove(meter->loads + 1, meter->loads, sizeof(meter->loads) - sizeof(load));
	meter->loads[0] = load;
}

static double meter_pick(const struct cpu_meter *meter, picker *pick)
{
	double load = meter->loads[0];

	for (size_t i = 1; i < CPU_BUDGET_INTERVALS; i++)
		load = pick(load, meter->loads[i]);
	return load;
}

static double meter_advance(struct cpu_meter *meter, uint64_t cpu_ns, uint64_t elapsed_ns)
{
	uint64_t used_ns = cpu_ns > meter->cpu_ns ? cpu_ns - meter->cpu_ns : 0;

	meter->cpu_ns += used_ns;
	return (double)used_ns / (double)elapsed_ns;
}

void cpu_account_init(struct cpu_account *account, uint64_t frequency_hz)
{
	*account = (struct cpu_account){ .share = 1, .least_share = 1 };
	if (frequency_hz > LEAST_FREQUENCY_HZ)
		account->least_share = LEAST_FREQUENCY_HZ / (double)frequency_hz;
}

void cpu_budget_measure(struct cpu_budget *budget, uint64_t now_ns, uint64_t total_cpu_ns,
			struct cpu_account *const *accounts, size_t count)
{
	uint64_t elapsed_ns = now_ns - budget->now_ns;
	double rest;

	if (now_ns <= budget->now_ns)
		return;
	budget->now_ns = now_ns;
	rest = meter_advance(&budget->rest, total_cpu_ns, elapsed_ns);
	for (size_t i = 0; i < count; i++) {
		struct cpu_account *account = accounts[i];
		double load = meter_advance(&account->meter, account->cpu_ns, elapsed_ns);

		if (account->least_share == 1)
			continue;
		meter_add(&account->meter, load / account->share);
		rest -= load;
	}
	meter_add(&budget->rest, fmax(rest, 0));
}

/* The greatest load that each account may have, if together they are to stay within room. */
static double find_ceiling(struct cpu_account *const *accounts, size_t count, picker *pick,
			   double room)
{
	double ceiling = 0;

	/* Each round hands what the cheap ones leave to the others. */
	for (size_t round = 0; round <= count; round++) {
		double left = room;
		size_t n_above = 0;

		for (size_t i = 0; i < count; i++) {
			double load = meter_pick(&accounts[i]->meter, pick);

			if (load > ceiling)
				n_above++;
			else
				left -= load;
		}
		if (n_above == 0)
			return INFINITY;
		ceiling = left / (double)n_above;
	}
	return ceiling;
}

static double share_under(const struct cpu_account *account, picker *pick, double ceiling)
{
	double load = meter_pick(&account->meter, pick);

	return load <= ceiling ? 1 : fmax(ceiling / load, account->least_share);
}

void cpu_budget_decide(struct cpu_budget *budget, double limit_cpus,
		       struct cpu_account *const *accounts, size_t count)
{
	double rest = meter_pick(&budget->rest, fmin), sustained = 0, full_peak = 0;
	double room = fmax(limit_cpus - rest, limit_cpus * RESERVED_SHARE);
	double lower_to = find_ceiling(accounts, count, fmin, room * AIM);
	double raise_to = find_ceiling(accounts, count, fmax, room * AIM);
	double after = rest;

	for (size_t i = 0; i < count; i++) {
		sustained += meter_pick(&accounts[i]->meter, fmin) * accounts[i]->share;
		full_peak += meter_pick(&accounts[i]->meter, fmax);
	}
	for (size_t i = 0; i < count; i++) {
		struct cpu_account *account = accounts[i];
		double raised = full_peak <= room ? 1 : share_under(account, fmax, raise_to);

		if (raised == 1 || raised > account->share * LEAST_GAIN)
			account->share = raised;
		else if (sustained > room)
			account->share = fmin(account->share, share_under(account, fmin, lower_to));
		after += meter_pick(&account->meter, fmin) * account->share;
	}
	budget->exceeded = after > limit_cpus;
}
