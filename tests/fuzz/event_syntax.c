/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An argument of -e, --count and --metric, then a filter, on models of several machines. */
#include "../unit/machine_model.h"
#include "event/counter_plan.h"
#include "event/host_load.h"
#include "fuzz.h"

static struct machine *machines[4];

WRAP(int, pfm_encode, void)
{
	return 0;
}

/* Seeking the nearest names would take most of the time. quantities.c tries the real one. */
WRAP(size_t, text_distance, const char *a, const char *b)
{
	return a[0] == b[0] ? 1 : SIZE_MAX;
}

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	machines[0] = machine_hybrid();
	machines[1] = machine_thunderx2(true);
	machines[2] = machine_zhaoxin("CentaurHauls", 0x5b, true, true);
	machines[3] = machine_sparc("ultra3");
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		machine_write(machines[i], "sys/kernel/tracing/events/sched/sched_switch/id", "1");
		machine_write(machines[i], "sys/kernel/tracing/events/sched/sched_waking/id", "2");
		assert(event_host_load(machines[i]->host, NULL) == 0);
	}
	return 0;
}

/* libFuzzer leaves through exit(). */
__attribute__((destructor)) static void remove_machines(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		machine_free(machines[i]);
}

static void try_sampling(struct event_host *host, const char *text, const char *filter)
{
	_cleanup_(event_list_done) struct event_list list = {};
	struct error err;

	if (!succeeds(event_list_parse_on(&list, host, text, &err))) {
		assert(list.count == 0);
		return;
	}
	assert(list.count > 0);
	for (size_t i = 0; i < list.count; i++) {
		size_t leader = list.events[i].leader;

		assert(list.events[i].name && (leader == i || leader == list.events[i - 1].leader));
	}
	succeeds(event_list_set_filter(&list, filter, &err));
}

static void try_counting(struct event_host *host, const char *text)
{
	_cleanup_(counter_plan_done) struct counter_plan events = {}, metrics = {};
	struct error err;

	succeeds(counter_plan_add_events(&events, host, text, &err));
	succeeds(counter_plan_add_metrics(&metrics, host, text, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(fuzz_texts_done) struct fuzz_texts texts = fuzz_texts(bytes, size);
	struct event_host *host = machines[size % ARRAY_SIZE(machines)]->host;

	try_sampling(host, texts.first, texts.second);
	try_counting(host, texts.first);
	return 0;
}
