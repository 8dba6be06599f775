/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From what the operator types to the calls of perf_event_open(), on machines that are not here. */
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "capture/counter_set.h"
#include "capture/sampling_trial.h"
#include "event/catalog.h"
#include "event/counter_plan.h"
#include "event/host_load.h"
#include "machine_model.h"
#include "testing.h"

#define FEED(machine, call, ...)                                 \
	machine_feed(machine, call, (uint64_t[]){ __VA_ARGS__ }, \
		     sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

struct run {
	struct machine *machine;
	struct counter_plan plan;
	struct cpu_list cpus;
	struct counter_set *set;
	struct error err;
	char readings[1024];
};

static void run_done(struct run *run)
{
	counter_set_free(run->set);
	counter_plan_done(&run->plan);
	machine_free(run->machine);
}

#define RUN(name, model) _cleanup_(run_done) struct run name = { .machine = (model) }

/* Counts on the given CPUs or, without any, on one thread. Either text may be NULL. */
static int count(struct run *run, const char *cpus, const char *events, const char *metrics)
{
	static const int thread = 77;
	struct event_host *host = run->machine->host;
	const struct counter_set_config config = {
		.opener = &run->machine->opener,
		.root = run->machine->root,
		.events = &run->plan.events,
		.cpus = &run->cpus,
		.scope = cpus ? SAMPLER_HOST : SAMPLER_THREADS,
		.targets = &thread,
		.n_targets = !cpus,
	};
	int r = cpu_list_parse(cpus ?: "", &run->cpus);

	if (r == 0 && events)
		r = counter_plan_add_events(&run->plan, host, events, &run->err);
	if (r == 0 && metrics)
		r = counter_plan_add_metrics(&run->plan, host, metrics, &run->err);
	if (r == 0)
		r = counter_set_new(&config, &run->set, &run->err);
	if (r == 0)
		counter_set_enable(run->set, true, 0);
	return r;
}

static void assert_opens(struct machine *machine, const char *cpus, const char *events,
			 const char *metrics, const char *calls)
{
	RUN(run, machine);

	assert_ok(count(&run, cpus, events, metrics), run.err);
	machine_assert_calls(machine, calls);
}

static void assert_says(const struct error *err, const char *expected)
{
	if (!strstr(err->message, expected) && !strstr(err->remedy, expected))
		fail_msg("no \"%s\" in: %s | %s", expected, err->message, err->remedy);
}

static void assert_refuses(struct machine *machine, const char *events, const char *expected)
{
	RUN(run, machine);

	assert_true(count(&run, "0", events, NULL) < 0);
	assert_says(&run.err, expected);
}

static void note_reading(const struct counter_reading *r, void *context)
{
	char *log = ((struct run *)context)->readings;

	sprintf(log + strlen(log), "%se%zu cpu%d socket%d %" PRIu64 " in %" PRIu64 "/%" PRIu64,
		*log ? ", " : "", r->event, r->cpu, r->socket, r->value, r->counted_ns,
		r->interval_ns);
}

static void assert_reads(struct run *run, uint64_t now_ns, const char *expected)
{
	run->readings[0] = '\0';
	counter_set_read(run->set, now_ns, note_reading, run);
	assert_string_equal(run->readings, expected);
}

static int sample(struct run *run, const char *text)
{
	int r;

	event_list_done(&run->plan.events);
	r = event_list_parse_on(&run->plan.events, run->machine->host, text, &run->err);
	return r < 0 ? r : sampling_trial(&run->machine->opener, &run->plan.events, &run->err);
}

TEST(test_thunderx2_core)
{
	assert_opens(
		machine_thunderx2(true), "5", "L1D_CACHE_RD,op_retired,cpu/l2d_hwpf_next_line/,r11",
		NULL,
		"armv8_pmuv3_0:40@5 armv8_pmuv3_0:e8@5 armv8_pmuv3_0:21c@5 armv8_pmuv3_0:11@5");
	/* Six counters, and one more for cycles. */
	assert_opens(machine_thunderx2(true), "0", "{r1,r2,r3,r4,r5,r6,cpu_cycles,r7}", NULL,
		     "armv8_pmuv3_0:1@0 +armv8_pmuv3_0:2@0 +armv8_pmuv3_0:3@0 +armv8_pmuv3_0:4@0 "
		     "+armv8_pmuv3_0:5@0 +armv8_pmuv3_0:6@0 +armv8_pmuv3_0:11@0 armv8_pmuv3_0:7@0");
	assert_opens(machine_thunderx2(false), "0", NULL, "IPC",
		     "armv8_pmuv3_0:8@0 +armv8_pmuv3_0:11@0");
}

TEST(test_thunderx2_uncore)
{
	/* Once for each socket, whatever the recording follows. */
	assert_opens(machine_thunderx2(true), NULL, "uncore_dmc/read_txns/", "memory",
		     "dmc_0:f@0 +dmc_0:b@0 dmc_1:f@128 +dmc_1:b@128");
	/* Each request stays with its hit. */
	assert_opens(machine_thunderx2(true), "3", NULL, "l3-hit-rate",
		     "l3c_0:d@0 +l3c_0:17@0 +l3c_0:10@0 +l3c_0:15@0 "
		     "l3c_1:d@128 +l3c_1:17@128 +l3c_1:10@128 +l3c_1:15@128 "
		     "l3c_0:f@0 +l3c_0:14@0 l3c_1:f@128 +l3c_1:14@128");
	assert_opens(machine_thunderx2(true), "0", "gic_pktsent,ccpi2_1/event=1/", "interconnect",
		     "ccpi2_0:12d@0 +ccpi2_0:3d@0 +ccpi2_0:65@0 +ccpi2_0:105@0 ccpi2_1:12d@128 "
		     "+ccpi2_1:1@128 +ccpi2_1:3d@128 +ccpi2_1:65@128 +ccpi2_1:105@128");

	assert_refuses(machine_thunderx2(true),
		       "req_pktsent,snoop_pktsent,data_pktsent,gic_pktsent,ccpi2/r1/,ccpi2/r2/,"
		       "ccpi2/r3/,ccpi2/r4/,ccpi2/r5/",
		       "no counter is left for uncore_ccpi2_0/r5/");
	assert_refuses(machine_thunderx2(true), "dmc/event=0x10/", "does not offer it as given");
	assert_refuses(machine_thunderx2(true), "read_txns:u", "takes no modifiers");
	assert_refuses(machine_thunderx2(false), "read_txns", "modprobe thunderx2_pmu");
}

TEST(test_the_whole_request)
{
	const struct perf_event_attr expected = {
		.type = 10,
		.config = 0xf,
		.disabled = true,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
	RUN(run, machine_thunderx2(true));
	const struct model_call *calls = run.machine->calls;

	assert_ok(count(&run, NULL, "{dmc_0/read_txns,period=5/,cs}", NULL), run.err);
	machine_assert_calls(run.machine, "dmc_0:f@0 sw:3@-1");
	assert_memory_equal(&calls[0].request.attr, &expected, sizeof(expected));
	assert_int_equal(calls[0].request.pid, -1);
	assert_true(calls[1].request.pid == 77 && calls[1].request.attr.inherit);
}

TEST(test_readings_are_scaled_for_multiplexing_alone)
{
	RUN(run, machine_thunderx2(true));

	assert_ok(count(&run, "0", "read_txns", NULL), run.err);
	FEED(run.machine, 0, 1, 1000, 1000, 800);
	FEED(run.machine, 1, 1, 1000, 250, 80);
	assert_reads(&run, 999,
		     "e0 cpu0 socket0 800 in 1000/1000, e1 cpu128 socket1 320 in 250/1000");
	/* Each interval is scaled by its own share, which may be none. */
	FEED(run.machine, 0, 1, 2000, 1500, 880);
	FEED(run.machine, 1, 1, 2000, 250, 80);
	assert_reads(&run, 1999, "e0 cpu0 socket0 160 in 500/1000, e1 cpu128 socket1 0 in 0/1000");
}

TEST(test_packages_and_levels)
{
	RUN(run, machine_hybrid());

	assert_ok(count(&run, "0", "{energy-pkg,level}", NULL), run.err);
	machine_assert_calls(run.machine, "power:2@0 +power:3@0 power:2@2 +power:3@2");
	for (uint64_t round = 1; round <= 2; round++) {
		FEED(run.machine, 0, 2, 10 * round, 10 * round, 5 * round, 7);
		FEED(run.machine, 2, 2, 10 * round, 10 * round, 5 * round, 9);
		assert_reads(&run, 10 * round,
			     "e0 cpu0 socket0 5 in 10/10, e1 cpu0 socket0 7 in 10/10, "
			     "e1 cpu2 socket0 9 in 10/10");
	}
}

TEST(test_a_cpu_comes_and_goes)
{
	RUN(run, machine_sparc("ultra3"));

	run.machine->offline_cpu = 1;
	assert_ok(count(&run, "0-1", "cs", NULL), run.err);
	run.machine->offline_cpu = -1;
	FEED(run.machine, 0, 1, 10, 10, 4);
	assert_reads(&run, 10, "e0 cpu0 socket0 4 in 10/10");
	/* Now CPU 0 has been away, so its clock stands still. */
	FEED(run.machine, 0, 1, 10, 10, 4);
	FEED(run.machine, 2, 1, 9, 9, 6);
	assert_reads(&run, 20, "e0 cpu1 socket1 6 in 9/9");
	FEED(run.machine, 3, 1, 8, 8, 1);
	FEED(run.machine, 2, 1, 19, 19, 8);
	assert_reads(&run, 30, "e0 cpu0 socket0 1 in 8/8, e0 cpu1 socket1 2 in 10/10");
	machine_assert_calls(run.machine, "sw:3@0 !sw:3@1 sw:3@1 sw:3@0");
}

TEST(test_the_driver_splits_what_no_table_covers)
{
	assert_opens(machine_hybrid(), "0-3",
		     "{cpu_atom/r1/,cpu_atom/r2/,cpu_atom/r3/,cpu_atom/r4/}", NULL,
		     "cpu_atom:1@2 +cpu_atom:2@2 +cpu_atom:3@2 !+cpu_atom:4@2 "
		     "cpu_atom:1@3 +cpu_atom:2@3 +cpu_atom:3@3 cpu_atom:4@2 cpu_atom:4@3");
	assert_opens(machine_hybrid(), "1-2", NULL, "ipc",
		     "cpu_atom:hw900000001@2 +cpu_atom:hw900000000@2 "
		     "cpu_core:hw400000001@1 +cpu_core:hw400000000@1");
}

TEST(test_a_thread_on_a_hybrid_cpu_is_not_scaled)
{
	RUN(run, machine_hybrid());

	assert_ok(count(&run, NULL, "cycles", NULL), run.err);
	FEED(run.machine, 0, 1, 100, 25, 50);
	FEED(run.machine, 1, 1, 100, 75, 300);
	assert_reads(&run, 200,
		     "e0 cpu-1 socket-1 50 in 200/200, e1 cpu-1 socket-1 300 in 200/200");
}

static struct machine *zhaoxin(int model)
{
	return machine_zhaoxin(model % 32 == 27 ? "  Shanghai  " : "CentaurHauls", model, true,
			       model >= 27 && model <= 107);
}

TEST(test_zhaoxin_core)
{
	const char *events =
		"cpu/cache-references/,cpu/branch-misses/,cpu/stalled-cycles-frontend/,"
		"cpu/L1-dcache-loads/";

	assert_opens(zhaoxin(27), "0", events, NULL, "cpu:515@0 cpu:709@0 cpu:1800101@0 cpu:42@0");
	assert_opens(zhaoxin(59), "0", events, NULL, "cpu:515@0 cpu:29@0 cpu:1800101@0 cpu:568@0");
	for (int model = 91; model <= 123; model += 16)
		assert_opens(zhaoxin(model), "0", events, NULL,
			     "cpu:51a@0 cpu:29@0 cpu:1800102@0 cpu:568@0");

	/* Three fixed counters and four general ones; a umask makes cycles general. */
	assert_opens(
		zhaoxin(59), "0", "{r1,r2,r3,r4,cycles,rc0,bus-cycles,r182}", NULL,
		"cpu:1@0 +cpu:2@0 +cpu:3@0 +cpu:4@0 +cpu:hw0@0 +cpu:c0@0 +cpu:hw6@0 cpu:182@0");
	for (int model = 15; model <= 25; model += 10)
		assert_opens(zhaoxin(model), "0", "{r1,r2,cycles,rc0}", NULL,
			     "cpu:1@0 +cpu:2@0 +cpu:hw0@0 cpu:c0@0");

	assert_refuses(zhaoxin(25), "instructions", "cannot open instructions");
	assert_refuses(zhaoxin(91), "cache-misses", "cannot open cache-misses");
	assert_refuses(machine_zhaoxin("CentaurHauls", 91, false, false), "cycles",
		       "mainline Linux 6.12 does not drive");
	/* Model 15 below stepping 14 is VIA's Nano. */
	assert_refuses(machine_zhaoxin("CentaurHauls", 15, false, false), "cpu/r1/",
		       "no PMU or event");
}

TEST(test_zhaoxin_uncore)
{
	assert_opens(zhaoxin(27), "3",
		     "uncore/event=1/,uncore/r2/,uncore/r3/,uncore/r4/,uncore/r5/,"
		     "uncore/event=0xff/",
		     NULL,
		     "uncore:1@0 +uncore:2@0 +uncore:3@0 +uncore:4@0 +uncore:ff@0 uncore:5@0");
	assert_opens(zhaoxin(91), "0", "llc/event=1,thresh=2/,uncore_mc/event=0xff/", NULL,
		     "llc:2000001@0 llc:2000001@4 llc:2000001@8 llc:2000001@12 "
		     "mc0:ff@0 mc0:ff@8 mc1:ff@0 mc1:ff@8");
	assert_opens(zhaoxin(107), "0", "uncore_mc_a*/umask=0xf,event=0x1/,pci_16/logic_op1/", NULL,
		     "mc_a0:f01@0 mc_a1:f01@0 pci_16:200000@0");

	assert_refuses(zhaoxin(59), "uncore/cmask=8/", "0x8 does not fit the 3 bits of cmask");
	assert_refuses(zhaoxin(91), "llc/event=0xff/", "cannot open uncore_llc/event=0xff/");
	assert_refuses(machine_zhaoxin("CentaurHauls", 107, true, false), "uncore_mesh_3/event=1/",
		       "zhaoxin_pmc_uncore=on");
}

TEST(test_a_unit_missing_from_one_subnode)
{
	struct machine *m = zhaoxin(91);

	m->cpu_without_uncore = 0;
	assert_opens(m, "0", "{pxptrf/r1/,pxptrf/r2/}", NULL, "!pxptrf:1@0 pxptrf:1@8 +pxptrf:2@8");
}

/* Every unit that the driver has is in the table, with its fixed counter, and no other. */
TEST(test_zhaoxin_units_agree_with_the_driver)
{
	static const int models[] = { 27, 59, 91, 107 };

	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		RUN(run, zhaoxin(models[i]));
		const struct machine *m = run.machine;

		assert_ok(event_host_load(m->host, &run.err), run.err);
		assert_int_equal(m->host->n_pmus, m->n_pmus + 1); /* software; none is absent */
		for (const struct pmu *pmu = m->host->pmus; pmu < m->host->pmus + m->host->n_pmus;
		     pmu++) {
			if (!pmu->uncore)
				continue;
			assert_int_equal(pmu->rules.n_general, 4);
			assert_int_equal(pmu->rules.n_fixed, m->pmus[pmu->type - 8].has_fixed);
			assert_int_equal(pmu->n_fields, models[i] == 107 ? 7 : 5);
			assert_int_equal(pmu->n_aliases, 0);
		}
	}
}

TEST(test_sparc)
{
	assert_opens(machine_sparc("ultra3"), "0", "Cycle_cnt,instr_cnt,DC_rd,DC_rd_miss,DTLB_miss",
		     NULL, "cpu:3@0 cpu:10003@0 cpu:90002@0 cpu:90001@0 cpu:120001@0");
	assert_opens(machine_sparc("ultra3i"), "0", "{Cycle_cnt,DC_rd,DC_wr,IC_ref,MC_reads}", NULL,
		     "cpu:3@0 +cpu:90002@0 cpu:a0002@0 cpu:80002@0 +cpu:210001@0");
	/* A name with two codes takes the one for the counter that is free. */
	assert_opens(machine_sparc("ultra3+"), "0", "{EC_miss_mtag_remote,DC_rd}", NULL,
		     "cpu:280001@0 +cpu:90002@0");
	assert_opens(machine_sparc("ultra4+"), "0", "{DC_wr,SW_count_NOP}", NULL,
		     "cpu:30001@0 +cpu:140002@0");
	assert_opens(machine_sparc("ultra3"), "0", "{DC_rd:u,DC_rd_miss:k},{r90002,ra0002}", NULL,
		     "cpu:90002@0 cpu:90001@0 cpu:90002@0 cpu:a0002@0");
	assert_opens(machine_sparc("ultra4+"), "0", NULL, "ipc,l2_miss_rate",
		     "cpu:10003@0 +cpu:3@0 cpu:c0001@0 +cpu:c0002@0");

	assert_refuses(machine_sparc("ultra12"), "IC_hit", "no overflow interrupt");
	assert_refuses(machine_sparc("ultra3"), "L1-icache-loads", "use IC_ref");
	assert_refuses(machine_sparc("ultra3"), "L3_miss", "no event is named");
}

TEST(test_sparc_tables_are_whole)
{
	static const struct {
		const char *model;
		unsigned on_pic0, on_pic1;
	} cases[] = {
		{ "sparc-ultra12", 12, 12 }, { "sparc-ultra3", 29, 39 },
		{ "sparc-ultra3+", 32, 41 }, { "sparc-ultra3i", 29, 37 },
		{ "sparc-ultra4+", 51, 54 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_(event_host_freep) struct event_host *host = NULL;
		_cleanup_json_ struct json_object *events = NULL;
		uint64_t codes_on[2] = {};
		struct error err;

		assert_ok(event_host_new("/dev", cases[i].model, &host, &err), err);
		assert_ok(catalog_events(host, &(struct catalog_query){}, &events, &err), err);
		for (size_t j = 0; j < json_length(events); j++) {
			uint64_t config = strtoull(
				json_get_text(json_object_array_get_idx(events, j), "config"), NULL,
				16);

			assert_int_equal(config & ~UINT64_C(0x3f0003), 0);
			/* Adding, not setting, shows a code that occurs twice. */
			codes_on[0] += (config >> 1 & 1) << (config >> 16);
			codes_on[1] += (config & 1) << (config >> 16);
		}
		assert_int_equal(__builtin_popcountll(codes_on[0]), cases[i].on_pic0);
		assert_int_equal(__builtin_popcountll(codes_on[1]), cases[i].on_pic1);
	}
}

/* Random groups are planned so that the driver refuses nothing, and nothing is left out. */
TEST(test_plans_always_fit)
{
	static const char *const names[] = {
		"Cycle_cnt",
		"Instr_cnt:u",
		"DC_rd",
		"DC_rd_miss",
		"SW_count_NOP",
		"L2_ref:u",
		"SSM_L3_miss_mtag_remote",
		"L3_miss",
		"cs",
	};
	uint64_t seed = 11;

	for (int round = 0; round < 40; round++) {
		RUN(run, machine_sparc("ultra4+"));
		char text[256] = "", *end = text;
		unsigned chosen = 0;

		for (uint64_t n = 1 + random_below(&seed, 7); n; n--) {
			uint64_t pick = random_below(&seed, ARRAY_SIZE(names));

			chosen |= 1U << pick;
			end += sprintf(end, "%c%s%s", end == text ? '{' : ',', names[pick],
				       n == 1 ? "}" : "");
		}
		assert_ok(count(&run, "0", text, NULL), run.err);
		assert_int_equal(run.machine->n_calls, __builtin_popcount(chosen));
	}
}

TEST(test_sampling)
{
	RUN(tx2, machine_thunderx2(true));
	RUN(ultra, machine_sparc("ultra3+"));
	RUN(intel, machine_hybrid());

	assert_int_equal(sample(&tx2, "cpu_cycles,dmc_1/read_txns/"), -EOPNOTSUPP);
	assert_says(&tx2.err, "use --count");
	machine_assert_calls(tx2.machine, "!dmc_1:f@128 dmc_1:f@128");

	assert_int_equal(sample(&ultra, "{DC_rd,DC_wr}"), -ENOSPC);
	assert_says(&ultra.err, "leaves no counter for DC_wr");
	assert_int_equal(sample(&ultra, "{DC_rd:u,DC_rd_miss}"), -ENOSPC);
	assert_says(&ultra.err, "need the same modifiers");
	assert_ok(sample(&ultra, "{EC_miss_mtag_remote,DC_rd}"), ultra.err);
	assert_int_equal(ultra.plan.events.events[0].attr.config, 0x280001);

	assert_ok(sample(&intel, "cpu_core/r1/P"), intel.err);
	assert_int_equal(intel.plan.events.events[0].attr.precise_ip, 2);
	assert_ok(sample(&intel, "{cpu_core/r1/,cpu_core/r2/,cpu_core/r3/}:W"), intel.err);
	assert_int_equal(event_list_group_end(&intel.plan.events, 0), 3);
	assert_ok(sample(&intel, "{cpu_core/r1/,cpu_core/r2/,cpu_core/r3/,cpu_core/r4/}:W"),
		  intel.err);
	assert_int_equal(event_list_group_end(&intel.plan.events, 0), 1);
}

#if defined(__x86_64__)
/* The codes are those of Intel's manual for Skylake. */
TEST(test_names_from_libpfm)
{
	setenv("LIBPFM_FORCE_PMU", "skl", true);
	assert_opens(
		machine_hybrid(), "0",
		"inst_retired.any_p,cpu_core/l2_rqsts.miss,cmask=1/,skl::UOPS_ISSUED:ANY:c=1:i=1:u",
		NULL, "cpu_core:c0@0 cpu_core:1003f24@0 cpu_core:180010e@0");
	assert_refuses(machine_hybrid(), "l2_rqsts.mis", "nearest: l2_rqsts.miss");
	assert_refuses(machine_hybrid(), "L2_RQSTS:u:MISS", "u and k must come last");
	unsetenv("LIBPFM_FORCE_PMU");
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_thunderx2_core),
		cmocka_unit_test(test_thunderx2_uncore),
		cmocka_unit_test(test_the_whole_request),
		cmocka_unit_test(test_readings_are_scaled_for_multiplexing_alone),
		cmocka_unit_test(test_packages_and_levels),
		cmocka_unit_test(test_a_cpu_comes_and_goes),
		cmocka_unit_test(test_the_driver_splits_what_no_table_covers),
		cmocka_unit_test(test_a_thread_on_a_hybrid_cpu_is_not_scaled),
		cmocka_unit_test(test_zhaoxin_core),
		cmocka_unit_test(test_zhaoxin_uncore),
		cmocka_unit_test(test_a_unit_missing_from_one_subnode),
		cmocka_unit_test(test_zhaoxin_units_agree_with_the_driver),
		cmocka_unit_test(test_sparc),
		cmocka_unit_test(test_sparc_tables_are_whole),
		cmocka_unit_test(test_plans_always_fit),
		cmocka_unit_test(test_sampling),
#if defined(__x86_64__)
		cmocka_unit_test(test_names_from_libpfm),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
