/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/generic.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"

/* In these tables the index is the kernel's number, and the first spelling the usual one. */
#define SPELLINGS_MAX 5

struct spellings {
	const char *words[SPELLINGS_MAX];
};

static const struct spellings hardware[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = { { "cpu-cycles", "cycles" } },
	[PERF_COUNT_HW_INSTRUCTIONS] = { { "instructions" } },
	[PERF_COUNT_HW_CACHE_REFERENCES] = { { "cache-references" } },
	[PERF_COUNT_HW_CACHE_MISSES] = { { "cache-misses" } },
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = { { "branch-instructions", "branches" } },
	[PERF_COUNT_HW_BRANCH_MISSES] = { { "branch-misses" } },
	[PERF_COUNT_HW_BUS_CYCLES] = { { "bus-cycles" } },
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = { { "stalled-cycles-frontend",
						      "idle-cycles-frontend" } },
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = { { "stalled-cycles-backend",
						     "idle-cycles-backend" } },
	[PERF_COUNT_HW_REF_CPU_CYCLES] = { { "ref-cycles" } },
};

static const struct spellings software[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = { { "cpu-clock" } },
	[PERF_COUNT_SW_TASK_CLOCK] = { { "task-clock" } },
	[PERF_COUNT_SW_PAGE_FAULTS] = { { "page-faults", "faults" } },
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = { { "context-switches", "cs" } },
	[PERF_COUNT_SW_CPU_MIGRATIONS] = { { "cpu-migrations", "migrations" } },
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = { { "minor-faults" } },
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = { { "major-faults" } },
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = { { "alignment-faults" } },
	[PERF_COUNT_SW_EMULATION_FAULTS] = { { "emulation-faults" } },
	[PERF_COUNT_SW_DUMMY] = { { "dummy" } },
	[PERF_COUNT_SW_BPF_OUTPUT] = { { "bpf-output" } },
	[PERF_COUNT_SW_CGROUP_SWITCHES] = { { "cgroup-switches" } },
};

static const struct spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { { "L1-dcache", "l1-d", "l1d", "L1-data" } },
	[PERF_COUNT_HW_CACHE_L1I] = { { "L1-icache", "l1-i", "l1i", "L1-instruction" } },
	[PERF_COUNT_HW_CACHE_LL] = { { "LLC", "L2" } },
	[PERF_COUNT_HW_CACHE_DTLB] = { { "dTLB", "d-tlb", "Data-TLB" } },
	[PERF_COUNT_HW_CACHE_ITLB] = { { "iTLB", "i-tlb", "Instruction-TLB" } },
	[PERF_COUNT_HW_CACHE_BPU] = { { "branch", "bpu", "btb", "bpc" } },
	[PERF_COUNT_HW_CACHE_NODE] = { { "node" } },
};

static const struct spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { { "load", "loads", "read" } },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { { "store", "stores", "write" } },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { { "prefetch", "prefetches", "speculative-read",
						"speculative-load" } },
};

static const struct spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { { "refs", "Reference", "ops", "access" } },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { { "misses", "miss" } },
};

/* Steps over a spelling that ends at a hyphen or with the text. Returns its row, or -1. */
static int take_word(const char **text, const struct spellings *rows, size_t n_rows)
{
	for (size_t i = 0; i < n_rows * SPELLINGS_MAX; i++) {
		const char *word = rows[i / SPELLINGS_MAX].words[i % SPELLINGS_MAX];
		size_t length = word ? strlen(word) : 0;

		if (!word || strncasecmp(*text, word, length) != 0)
			continue;
		if ((*text)[length] == '\0' || (*text)[length] == '-') {
			*text += length;
			return i / SPELLINGS_MAX;
		}
	}
	return -1;
}

static bool cache_has_operation(int cache, int operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static struct generic_event cache_event(int cache, int operation, bool miss)
{
	struct generic_event event = {
		.type = PERF_TYPE_HW_CACHE,
		.config = cache | operation << 8 | miss << 16,
	};

	snprintf(event.name, sizeof(event.name), "%s-%s%s", caches[cache].words[0],
		 operations[operation].words[!miss], miss ? "-misses" : "");
	return event;
}

/* CACHE[-OPERATION][-RESULT], the last two in either order. */
static bool find_cache_event(const char *name, struct generic_event *ret)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches)), operation = -1, result = -1;

	while (cache >= 0 && *name++ == '-') {
		const char *word = name;

		if (operation < 0)
			operation = take_word(&name, operations, ARRAY_SIZE(operations));
		if (name == word && result < 0)
			result = take_word(&name, results, ARRAY_SIZE(results));
		if (name == word)
			return false;
	}
	operation = MAX(operation, PERF_COUNT_HW_CACHE_OP_READ);
	if (cache < 0 || !cache_has_operation(cache, operation))
		return false;
	*ret = cache_event(cache, operation, result == PERF_COUNT_HW_CACHE_RESULT_MISS);
	return true;
}

static struct generic_event plain_event(uint32_t type, const struct spellings *rows, size_t row)
{
	struct generic_event event = { .type = type, .config = row };

	snprintf(event.name, sizeof(event.name), "%s", rows[row].words[0]);
	return event;
}

static bool find_plain_event(const char *name, uint32_t type, const struct spellings *rows,
			     size_t n_rows, struct generic_event *ret)
{
	int row = take_word(&name, rows, n_rows);

	if (row < 0 || *name)
		return false;
	*ret = plain_event(type, rows, row);
	return true;
}

bool generic_event_find(const char *name, struct generic_event *ret)
{
	return find_plain_event(name, PERF_TYPE_HARDWARE, hardware, ARRAY_SIZE(hardware), ret) ||
	       find_plain_event(name, PERF_TYPE_SOFTWARE, software, ARRAY_SIZE(software), ret) ||
	       find_cache_event(name, ret);
}

bool generic_event_at(size_t index, struct generic_event *ret)
{
	if (index < ARRAY_SIZE(hardware)) {
		*ret = plain_event(PERF_TYPE_HARDWARE, hardware, index);
		return true;
	}
	index -= ARRAY_SIZE(hardware);
	if (index < ARRAY_SIZE(software)) {
		*ret = plain_event(PERF_TYPE_SOFTWARE, software, index);
		return true;
	}
	index -= ARRAY_SIZE(software);
	for (size_t i = 0; i < ARRAY_SIZE(caches) * ARRAY_SIZE(operations); i++) {
		int cache = i / ARRAY_SIZE(operations), operation = i % ARRAY_SIZE(operations);

		if (!cache_has_operation(cache, operation))
			continue;
		if (index < ARRAY_SIZE(results)) {
			*ret = cache_event(cache, operation, index);
			return true;
		}
		index -= ARRAY_SIZE(results);
	}
	return false;
}
