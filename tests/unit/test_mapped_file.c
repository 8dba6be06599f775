/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/work_queue.h"
#include "process/file_locator.h"
#include "process/mapped_file.h"
#include "testing.h"

TEST(a_program_that_went_unsampled_is_held_again_in_its_next_few_runs)
{
	char path[PATH_MAX];
	struct file_locator where = { .path = realpath("/proc/self/exe", path),
				      .mapped_ns = clock_now_ns(CLOCK_REALTIME) };
	struct mapped_file_table files = {};
	struct stat status;
	uint32_t pid = 1;

	assert_int_equal(stat(path, &status), 0);
	where.device = status.st_dev;
	where.inode = status.st_ino;
	assert_int_equal(work_queue_new("load", 1, &files.binaries.loaders), 0);

	for (; pid < 10 && !mapped_file_is_familiar(&files, &where, pid); pid++) {
		mapped_file_put(mapped_file_get(&files, pid, &where, pid));
		assert_int_equal(files.binaries.n_pinned, 1);
		binary_cache_unpin_process(&files.binaries, pid);
	}
	assert_in_range(pid, 3, 9);
	work_queue_free(files.binaries.loaders);
	mapped_file_table_done(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_that_went_unsampled_is_held_again_in_its_next_few_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
