/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "process/stack_memory.h"
#include "testing.h"

#define PAGE ((size_t)getpagesize())
#define N_PAGES 6

static uint8_t copy[STACK_MEMORY_MAX_BYTES];

/* Pages that all belong to one page table, from its start. Those with an x are written to. */
static char *map_pages(const char *pattern)
{
	size_t span = PAGE * PAGE / sizeof(uint64_t);
	char *area =
		mmap(NULL, 3 * span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *pages = (char *)ALIGN_UP((uintptr_t)area + span, span);

	assert_ptr_not_equal(area, MAP_FAILED);
	madvise(area, 3 * span, MADV_NOHUGEPAGE);
	for (size_t i = 0; pattern[i]; i++)
		if (pattern[i] == 'x')
			pages[i * PAGE] = 'x';
	return pages;
}

/* x for a page of the process's own, 0 for the shared one of zeros. */
static void assert_pages(const char *pages, const char *expected)
{
	_cleanup_close_ int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entries[N_PAGES];
	char found[N_PAGES + 1] = {};

	assert_int_equal(file_pread_all(fd, entries, sizeof(entries),
					(uintptr_t)pages / PAGE * sizeof(*entries)),
			 0);
	for (size_t i = 0; i < N_PAGES; i++)
		found[i] = ".0x"[(entries[i] >> 63) + (entries[i] >> 56 & 1)];
	assert_string_equal(found, expected);
}

static ssize_t read_from(const char *address)
{
	return stack_memory_read(getpid(), (uintptr_t)address, copy, N_PAGES * PAGE);
}

TEST(test_holes_get_the_zero_page_and_the_rest_is_left)
{
	char *pages = map_pages("x..x..");

	assert_int_equal(read_from(pages + PAGE), 3 * PAGE);
	assert_int_equal(copy[2 * PAGE], 'x');
	assert_pages(pages, "x00x..");
}

TEST(test_a_guard_page_ends_the_read)
{
	char *pages = map_pages("x.x..x");

	assert_int_equal(mprotect(pages + 3 * PAGE, PAGE, PROT_NONE), 0);
	assert_int_equal(read_from(pages), 3 * PAGE);
	assert_int_equal(read_from(pages + 3 * PAGE), -EFAULT);
	assert_pages(pages, "x0x..x");
}

TEST(test_files_and_shared_memory_are_refused)
{
	_cleanup_close_ int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	char *file = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	char *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*file = *shared = 'x';
	assert_int_equal(read_from(file), -EFAULT);
	assert_int_equal(read_from(shared), -EFAULT);
}

TEST(test_an_empty_page_table_is_left_empty)
{
	char *pages = map_pages("x");

	assert_int_equal(read_from(pages - PAGE), 0);
	assert_pages(pages - PAGE, ".x....");
}

TEST(test_userfaultfd_hears_nothing)
{
	/* Where it is allowed, the kind that is told of the kernel's faults too. */
	int flags = O_CLOEXEC | O_NONBLOCK | (geteuid() ? UFFD_USER_MODE_ONLY : 0);
	_cleanup_close_ int fd = syscall(SYS_userfaultfd, flags);
	char *pages = map_pages("x..x..");
	struct uffdio_register range = { .range = { (uintptr_t)pages, N_PAGES * PAGE },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg message;

	if (fd < 0)
		skip();
	assert_int_equal(ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), 0);
	assert_int_equal(ioctl(fd, UFFDIO_REGISTER, &range), 0);
	assert_int_equal(read_from(pages), PAGE);
	assert_int_equal(read(fd, &message, sizeof(message)), -1);
	assert_pages(pages, "x..x..");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_holes_get_the_zero_page_and_the_rest_is_left),
		cmocka_unit_test(test_a_guard_page_ends_the_read),
		cmocka_unit_test(test_files_and_shared_memory_are_refused),
		cmocka_unit_test(test_an_empty_page_table_is_left_empty),
		cmocka_unit_test(test_userfaultfd_hears_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
