/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The opener's child, given what a faulty daemon might send. It needs no privilege to refuse. */
#include <fcntl.h>

#include "../../daemon/recorder/opener_channel.h"
#include "../../daemon/recorder/privileged_opener.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "testing.h"

static const struct perf_open_request own_clock = {
	.attr = { .type = PERF_TYPE_SOFTWARE, .exclude_kernel = true },
	.cpu = -1,
	.group_fd = -1,
};

static struct privileged_opener *child;

static int outcome(const struct perf_opener *opener, const struct perf_open_request *request)
{
	_cleanup_close_ int fd = opener->open(opener, request);

	return MIN(fd, 0);
}

/* A child that has died gives -EPIPE. Whether the kernel allows the event is not our concern. */
static void assert_child_serves(void)
{
	int r = outcome(&child->opener, &own_clock);

	assert_true(r == 0 || r == -EACCES || r == -EPERM);
}

static int exchange(const void *message, size_t size, size_t n_fds)
{
	struct opener_fds fds = { { STDERR_FILENO, STDERR_FILENO }, n_fds };
	int reply = 0;

	assert_int_equal(opener_send(child->socket_fd, message, size, &fds), 0);
	assert_int_equal(opener_receive(child->socket_fd, &reply, sizeof(reply), &fds), 0);
	assert_int_equal(fds.count, 0);
	return reply;
}

TEST(refuses_events_that_act)
{
	static const char *const probes[] = { "/sys/bus/event_source/devices/kprobe/type",
					      "/sys/bus/event_source/devices/uprobe/type" };
	struct perf_open_request request = own_clock;
	int64_t type;

	request.attr.sigtrap = request.attr.remove_on_exec = true;
	assert_int_equal(outcome(&child->opener, &request), -EOPNOTSUPP);

	request = own_clock;
	request.attr.sample_type = PERF_SAMPLE_PHYS_ADDR;
	assert_int_equal(outcome(&child->opener, &request), -EOPNOTSUPP);

	request = own_clock;
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		if (file_read_int(AT_FDCWD, probes[i], &type) < 0)
			continue;
		request.attr.type = type;
		assert_int_equal(outcome(&child->opener, &request), -EOPNOTSUPP);
	}
	assert_child_serves();
}

TEST(refuses_other_sizes)
{
	static const char bytes[2 * sizeof(struct opener_request)];

	for (size_t size = 1; size <= sizeof(bytes); size++)
		if (size != sizeof(struct opener_request))
			assert_int_equal(exchange(bytes, size, size % 3), -EBADMSG);
	assert_child_serves();
}

TEST(refuses_descriptors_that_do_not_match)
{
	struct opener_request request = { OPENER_OPEN_EVENT, .event = own_clock };

	/* Process 0 would be the child itself. */
	assert_int_equal(exchange(&request, sizeof(request), 0), -EBADMSG);
	request.event.pid = getpid();
	assert_int_equal(exchange(&request, sizeof(request), 1), -EBADMSG);
	request.event.group_fd = 0;
	assert_int_equal(exchange(&request, sizeof(request), 0), -EBADMSG);
	request.event.is_cgroup = true;
	assert_int_equal(exchange(&request, sizeof(request), 1), -EBADMSG);
	assert_child_serves();
}

TEST(refuses_unknown_jobs)
{
	const struct opener_request request = { .job = OPENER_LIST_BPF_FUNCTIONS + 1 };

	assert_int_equal(exchange(&request, sizeof(request), 0), -EBADMSG);
	assert_child_serves();
}

static int start_child(_unused_ void **state)
{
	return privileged_opener_new(&child, NULL);
}

static int stop_child(_unused_ void **state)
{
	privileged_opener_free(child);
	return 0;
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(refuses_events_that_act),
		cmocka_unit_test(refuses_other_sizes),
		cmocka_unit_test(refuses_unknown_jobs),
		cmocka_unit_test(refuses_descriptors_that_do_not_match),
	};

	return cmocka_run_group_tests(tests, start_child, stop_child);
}
