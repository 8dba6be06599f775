/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/jit_names.h"
#include "process/mapped_file.h"
#include "process/proc_scan.h"
#include "process/process_table.h"
#include "testing.h"

#define N_PAGES 64
#define N_FILES 4

static struct mapped_file_table files;
static struct process_table table;

static int set_up(_unused_ void **state)
{
	/* This process may have anonymous code, as under qemu-user. It has no names to archive. */
	table = (struct process_table){ .files = &files, .jit_names = jit_names_new(NULL) };
	assert_non_null(table.jit_names);
	return work_queue_new("loaders", 1, &files.binaries.loaders);
}

static int tear_down(_unused_ void **state)
{
	work_queue_free(files.binaries.loaders);
	process_table_done(&table);
	jit_names_free(table.jit_names);
	mapped_file_table_done(&files);
	return 0;
}

/* Anonymous, so that no file is looked for. */
static struct mapped_file *file_named(const char *name)
{
	return mapped_file_get(&files, 1, &(struct file_locator){ .path = name }, 0);
}

static void map(struct thread *thread, uint64_t start, const char *name)
{
	struct mapping mapping = { .start = start, .end = start + 1, .file = file_named(name) };

	assert_int_equal(address_space_add(&thread->process->space, &mapping), 0);
	mapped_file_put(mapping.file);
}

static const char *name_at(uint32_t tid, uint64_t address)
{
	const struct mapping *mapping =
		address_space_find(&process_table_find(&table, tid)->process->space, address);

	return mapping ? mapping->file->path : "";
}

TEST(a_mapping_replaces_what_it_overlaps)
{
	struct mapped_file *named[N_FILES] = { file_named("a"), file_named("b"), file_named("c"),
					       file_named("d") };
	struct mapping pages[N_PAGES] = {};
	struct address_space space = {};
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint64_t start = random_below(&seed, N_PAGES - 8);
		const struct mapping mapping = {
			.start = start,
			.end = start + 1 + random_below(&seed, 8),
			.file_offset = random_below(&seed, 1000),
			.file = named[random_below(&seed, N_FILES)],
		};

		assert_int_equal(address_space_add(&space, &mapping), 0);
		for (uint64_t page = start; page < mapping.end; page++)
			pages[page] = mapping;
		for (uint64_t page = 0; page < N_PAGES; page++) {
			const struct mapping *found = address_space_find(&space, page);

			assert_ptr_equal(found ? found->file : NULL, pages[page].file);
			if (found)
				assert_int_equal(found->file_offset - found->start,
						 pages[page].file_offset - pages[page].start);
		}
	}
	address_space_done(&space);
	for (size_t i = 0; i < N_FILES; i++) {
		assert_int_equal(named[i]->refs, 1);
		mapped_file_put(named[i]);
	}
}

TEST(a_child_gets_a_copy_and_a_thread_shares)
{
	struct thread *parent = process_table_ensure(&table, 10, 10);

	thread_rename(parent, "parent");
	map(parent, 100, "before");
	process_table_fork(&table, &(struct task_body){ 20, 10, 20, 10, 0 });
	process_table_fork(&table, &(struct task_body){ 10, 10, 11, 10, 0 });
	map(parent, 100, "after");

	assert_string_equal(name_at(20, 100), "before");
	assert_string_equal(name_at(11, 100), "after");
	assert_string_equal(process_table_find(&table, 20)->comm, "parent");
}

TEST(a_reused_pid_starts_afresh)
{
	process_table_ensure(&table, 10, 10);
	process_table_ensure(&table, 20, 21);
	map(process_table_ensure(&table, 20, 20), 100, "old");
	process_table_fork(&table, &(struct task_body){ 20, 10, 20, 10, 0 });

	assert_string_equal(name_at(20, 100), "");
	assert_ptr_equal(process_table_find_process(&table, 20),
			 process_table_find(&table, 20)->process);
}

TEST(an_exec_by_another_thread_leaves_only_the_leaders_number)
{
	struct thread *leader = process_table_ensure(&table, 10, 10);

	map(process_table_ensure(&table, 10, 11), 100, "old");
	process_table_exit(&table, leader, 1);
	process_table_exec(&table, process_table_ensure(&table, 10, 10), 2);
	process_table_expire(&table, NS_PER_MIN);

	assert_null(process_table_find(&table, 11));
	assert_string_equal(name_at(10, 100), "");
}

TEST(an_exited_thread_stays_while_it_is_sampled)
{
	struct thread *thread = process_table_ensure(&table, 10, 10);

	process_table_exit(&table, thread, 1);
	thread->seen_ns = NS_PER_MIN;
	process_table_expire(&table, NS_PER_MIN);
	assert_non_null(process_table_find(&table, 10));
	process_table_expire(&table, 2 * NS_PER_MIN);
	assert_null(process_table_find(&table, 10));
	assert_null(process_table_find_process(&table, 10));
}

TEST(a_doubted_thread_is_read_again_when_asked_for_and_the_rest_in_time)
{
	const uint32_t self = getpid(), gone = UINT32_MAX / 2;
	struct thread *thread = process_table_ensure(&table, self, self);

	prctl(PR_SET_NAME, "renamed");
	map(thread, 100, "unmapped");
	process_table_ensure(&table, self, gone);
	proc_scan_doubt(&table, false);
	assert_string_equal(name_at(self, 100), "unmapped");

	assert_string_equal(proc_scan_thread(&table, self, self, 1)->comm, "renamed");
	assert_string_equal(name_at(self, 100), "");
	assert_string_not_equal(name_at(self, (uintptr_t)map), "");
	assert_false(process_table_find(&table, gone)->exited);

	while (table.doubted)
		proc_scan_doubted(&table, 1);
	process_table_expire(&table, NS_PER_MIN);
	assert_null(process_table_find(&table, gone));
	assert_ptr_equal(process_table_find(&table, self), thread);
}

#define TABLE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TABLE_TEST(a_mapping_replaces_what_it_overlaps),
		TABLE_TEST(a_child_gets_a_copy_and_a_thread_shares),
		TABLE_TEST(a_reused_pid_starts_afresh),
		TABLE_TEST(an_exec_by_another_thread_leaves_only_the_leaders_number),
		TABLE_TEST(an_exited_thread_stays_while_it_is_sampled),
		TABLE_TEST(a_doubted_thread_is_read_again_when_asked_for_and_the_rest_in_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
