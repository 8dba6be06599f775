/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * machine_model.h: machines that are not here. Each has the sysfs and cpuinfo of its drivers, in a
 * temporary directory, and a perf_event_open() that refuses what they refuse.
 */
#pragma once

#include "capture/perf_opener.h"
#include "event/host.h"

#define MODEL_PMUS_MAX 64
#define MODEL_CALLS_MAX 512

enum model_driver {
	DRIVER_PLAIN, /* a core PMU with interchangeable counters */
	DRIVER_UNCORE,
	DRIVER_ZHAOXIN,
	DRIVER_SPARC,
};

struct model_pmu {
	char name[32];
	uint32_t type;
	enum model_driver driver;
	struct cpu_list cpus; /* empty for all */
	unsigned counters;
	uint64_t max_config; /* 0 for no limit */
	bool has_fixed; /* for 0xff, which Zhaoxin's other units refuse */
	bool refuses_fixed;
	unsigned lacks_generic; /* a bit for each PERF_COUNT_HW_* */
};

struct model_call {
	struct perf_open_request request;
	const struct model_pmu *pmu; /* NULL for software */
	int leader; /* index of a call; its own when alone */
	int result;
	int feed_fd; /* what is written here, the opener's caller reads */
};

struct machine {
	struct perf_opener opener;
	char root[32];
	struct event_host *host; /* over root; it reads the tree when first used */
	struct model_pmu pmus[MODEL_PMUS_MAX];
	size_t n_pmus;
	int n_cpus;
	int offline_cpu; /* or -1 */
	int cpu_without_uncore; /* though a cpumask lists it; or -1 */
	struct model_call calls[MODEL_CALLS_MAX];
	size_t n_calls;
};

/* Two sockets of 128 CPUs. */
struct machine *machine_thunderx2(bool with_uncore);
/* The model is cpuinfo's number. Four CPUs, or 16 for the KH-40000. */
struct machine *machine_zhaoxin(const char *vendor, int model, bool with_core, bool with_uncore);
/* pmu is the value of cpuinfo's line. Two CPUs. */
struct machine *machine_sparc(const char *pmu);
/* Intel's: CPUs 0 and 1 are big, 2 and 3 small. It has RAPL, and two memory controllers. */
struct machine *machine_hybrid(void);
void machine_free(struct machine *machine);
DEFINE_CLEANUP(struct machine *, machine_free)
#define _cleanup_machine_ _cleanup_(machine_freep)

/* Writes the text and a newline, creating the directories. */
void machine_write(const struct machine *machine, const char *path, const char *text);
/* Has the next read of a call's descriptor give these words. */
void machine_feed(const struct machine *machine, size_t call, const uint64_t *words, size_t count);
/*
 * Compares the calls so far with a text such as "dmc_0:f@0 +dmc_0:b@0 !dmc_0:1@0": the PMU without
 * "uncore_", the config and the CPU; "+" joins the last leader and "!" was refused. Forgets none.
 */
void machine_assert_calls(const struct machine *machine, const char *expected);
