/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/binary.h"
#include "profile/memory_map.h"
#include "testing.h"

#define SPACE 200
#define N_PROCESSES 3

/* What each address means, written out. */
struct model {
	struct meaning {
		struct binary *binary;
		uint64_t position;
	} at[SPACE];
};

static void assert_agrees(const struct memory_map *map, const struct model *model)
{
	for (uint64_t address = 0; address < SPACE; address++) {
		const struct mapped_code *code = memory_map_find(map, address);

		assert_ptr_equal(code ? code->binary : NULL, model->at[address].binary);
		if (code)
			assert_int_equal(address - code->start + code->file_offset,
					 model->at[address].position);
	}
}

/* Returns whether an address that was mapped changed. */
static bool add_to_model(struct model *model, const struct mapped_code *code)
{
	bool overwrote = false;

	for (uint64_t address = code->start; address < code->end; address++) {
		overwrote |= model->at[address].binary != NULL;
		model->at[address] =
			(struct meaning){ code->binary, address - code->start + code->file_offset };
	}
	return overwrote;
}

TEST(random_mappings_and_forks_agree_with_a_model)
{
	struct memory_map *maps[N_PROCESSES] = {};
	struct model models[N_PROCESSES] = {};
	struct binary binaries[4];
	uint64_t seed = 1, last_version = 0;

	for (int step = 0; step < 3000; step++) {
		size_t p = random_below(&seed, N_PROCESSES), parent = (p + 1) % N_PROCESSES;
		struct mapped_code code = { .start = random_below(&seed, SPACE - 40) };
		uint64_t version = maps[p] ? maps[p]->version : 0;

		code.end = code.start + random_below(&seed, 40);
		code.file_offset = random_below(&seed, 1000);
		code.binary = step % 3 ? &binaries[random_below(&seed, 4)] : NULL;
		if (step % 20 == 19) {
			memory_map_release(maps[p]);
			maps[p] = memory_map_share(maps[parent]);
			models[p] = models[parent];
		} else {
			assert_int_equal(memory_map_add(&maps[p], &code, &last_version), 0);
			if (add_to_model(&models[p], &code))
				assert_true(maps[p] && maps[p]->version > version);
		}
		for (size_t i = 0; i < N_PROCESSES; i++)
			assert_agrees(maps[i], &models[i]);
	}
	for (size_t i = 0; i < N_PROCESSES; i++)
		memory_map_release(maps[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_mappings_and_forks_agree_with_a_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
