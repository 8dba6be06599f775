/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The budget's decisions, against a simulated daemon and clock. */
#include "../../daemon/recorder/cpu_budget.h"
#include "base/clock.h"
#include "testing.h"

#define INTERVAL_NS (5 * NS_PER_SEC)
#define LIMIT 0.02
#define N_SESSIONS 4

struct simulation {
	struct cpu_budget budget;
	struct cpu_account accounts[N_SESSIONS], *pointers[N_SESSIONS];
	double full_loads[N_SESSIONS]; /* at the rate asked for */
	double overheads[N_SESSIONS]; /* whatever the rate */
	double other_load, limit;
	uint64_t total_ns;
	double load; /* in the last interval */
	unsigned n_changes;
};

/* Sessions at 10 kHz, 1 kHz, 99 Hz and a fixed period. */
static void begin(struct simulation *s)
{
	static const uint64_t frequencies_hz[N_SESSIONS] = { 10000, 1000, 99, 0 };

	*s = (struct simulation){ .limit = LIMIT };
	for (size_t i = 0; i < N_SESSIONS; i++) {
		cpu_account_init(&s->accounts[i], frequencies_hz[i]);
		s->pointers[i] = &s->accounts[i];
	}
}

static void pass_intervals(struct simulation *s, unsigned count)
{
	while (count-- > 0) {
		double before[N_SESSIONS];

		s->load = s->other_load;
		for (size_t i = 0; i < N_SESSIONS; i++) {
			double load = s->full_loads[i] * s->accounts[i].share + s->overheads[i];

			before[i] = s->accounts[i].share;
			s->accounts[i].cpu_ns += (uint64_t)(load * INTERVAL_NS);
			s->load += load;
		}
		s->total_ns += (uint64_t)(s->load * INTERVAL_NS);
		cpu_budget_measure(&s->budget, s->budget.now_ns + INTERVAL_NS, s->total_ns,
				   s->pointers, N_SESSIONS);
		cpu_budget_decide(&s->budget, s->limit, s->pointers, N_SESSIONS);
		for (size_t i = 0; i < N_SESSIONS; i++)
			s->n_changes += before[i] != s->accounts[i].share;
	}
}

TEST(a_load_just_within_the_budget_is_left_alone)
{
	struct simulation s;

	begin(&s);
	s.full_loads[0] = 0.95 * LIMIT;
	s.other_load = 0.04 * LIMIT;
	pass_intervals(&s, 100);
	assert_int_equal(s.n_changes, 0);
	assert_false(s.budget.exceeded);
}

TEST(start_up_and_bursts_do_not_count)
{
	struct simulation s;

	begin(&s);
	for (int i = 0; i < 10; i++) {
		s.full_loads[0] = s.other_load = 1;
		pass_intervals(&s, CPU_BUDGET_INTERVALS - 1);
		assert_false(s.budget.exceeded);
		s.full_loads[0] = s.other_load = LIMIT / 4;
		pass_intervals(&s, 1);
	}
	assert_int_equal(s.n_changes, 0);
}

TEST(the_costly_session_gives_way_and_recovers)
{
	struct simulation s;

	begin(&s);
	s.full_loads[0] = 10 * LIMIT;
	s.full_loads[2] = LIMIT / 20;
	pass_intervals(&s, CPU_BUDGET_INTERVALS + 1);
	assert_true(s.load <= LIMIT && s.load > LIMIT / 2);
	assert_true(s.accounts[2].share == 1);
	pass_intervals(&s, 100);
	assert_int_equal(s.n_changes, 1);

	s.full_loads[0] = 0.9 * LIMIT;
	pass_intervals(&s, CPU_BUDGET_INTERVALS);
	assert_true(s.accounts[0].share == 1);
}

TEST(a_fixed_period_is_kept_and_starves_no_other)
{
	struct simulation s;

	begin(&s);
	s.full_loads[3] = 5 * LIMIT;
	s.full_loads[2] = LIMIT / 20;
	pass_intervals(&s, 20);
	assert_int_equal(s.n_changes, 0);
	assert_true(s.budget.exceeded);
}

TEST(a_rate_has_a_floor_and_climbs_back_from_it)
{
	struct simulation s;

	begin(&s);
	s.full_loads[0] = LIMIT / 2;
	s.overheads[0] = 2 * LIMIT;
	pass_intervals(&s, 100);
	assert_float_equal(s.accounts[0].share * 10000, 9, 0.001);
	assert_true(s.budget.exceeded);

	s.overheads[0] = LIMIT / 50;
	pass_intervals(&s, 4 * CPU_BUDGET_INTERVALS);
	assert_true(s.accounts[0].share == 1);
	assert_false(s.budget.exceeded);
}

TEST(any_steady_load_settles_within_the_budget)
{
	uint64_t seed = 4;

	for (int round = 0; round < 1000; round++) {
		struct simulation s;
		double wanted = 0;

		begin(&s);
		for (size_t i = 0; i < N_SESSIONS; i++) {
			double most = i < 2 ? 4 * LIMIT : LIMIT / 2;

			s.full_loads[i] = most * (double)(random_below(&seed, 1000) >> i) / 1000 /
					  (double)(1 + random_below(&seed, 8));
			s.overheads[i] = LIMIT * (double)random_below(&seed, 30) / 1000;
			wanted += s.full_loads[i] + s.overheads[i];
		}
		pass_intervals(&s, 20);
		assert_true(s.load <= LIMIT * 1.0001);
		assert_true(s.accounts[3].share == 1);
		if (wanted < LIMIT * 0.9999)
			assert_int_equal(s.n_changes, 0);
		else
			assert_true(s.load > LIMIT / 2);
		s.n_changes = 0;
		pass_intervals(&s, 20);
		assert_int_equal(s.n_changes, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_load_just_within_the_budget_is_left_alone),
		cmocka_unit_test(start_up_and_bursts_do_not_count),
		cmocka_unit_test(the_costly_session_gives_way_and_recovers),
		cmocka_unit_test(a_fixed_period_is_kept_and_starves_no_other),
		cmocka_unit_test(a_rate_has_a_floor_and_climbs_back_from_it),
		cmocka_unit_test(any_steady_load_settles_within_the_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
