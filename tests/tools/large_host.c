/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "large_host.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/cpu_list.h"
#include "base/error.h"
#include "base/text.h"
#include "capture/ring.h"
#include "capture/sampler.h"

#define MAX_DESCRIPTORS (8 * CPU_LIST_MAX)

struct made_up_event {
	bool is_open;
	int fd, cpu;
	uint32_t watermark_bytes;
	struct ring ring;
	uint64_t head, woken_at; /* positions in it */
};

static struct cpu_list present;
static struct made_up_event events[MAX_DESCRIPTORS]; /* by descriptor */
static struct made_up_event *sample_rings[CPU_LIST_MAX], *sideband_rings[CPU_LIST_MAX];
static uint64_t last_id;

static int open_event(_unused_ const struct perf_opener *opener,
		      const struct perf_open_request *request)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0 || fd >= MAX_DESCRIPTORS)
		return -EMFILE;
	events[fd] = (struct made_up_event){
		.is_open = true,
		.fd = fd,
		.cpu = request->cpu,
		.watermark_bytes = request->attr.wakeup_watermark,
	};
	return fd;
}

struct perf_opener large_host_boot(unsigned n_cpus)
{
	struct perf_opener opener = perf_opener_direct;

	for (unsigned cpu = 0; cpu < n_cpus; cpu++)
		cpu_list_add(&present, (int)cpu);
	opener.open = open_event;
	return opener;
}

static bool is_made_up(int fd)
{
	return fd >= 0 && fd < MAX_DESCRIPTORS && events[fd].is_open;
}

static void put(const struct ring *ring, uint64_t position, const void *bytes, size_t size)
{
	size_t first = MIN(size, ring->size - (position & (ring->size - 1)));

	memcpy((void *)ring_at(ring, position), bytes, first);
	if (first < size)
		memcpy(ring->data, (const uint8_t *)bytes + first, size - first);
}

bool large_host_write(unsigned cpu, const struct tape_entry *entry, const void *head,
		      size_t head_size)
{
	bool is_sample = entry->record.type == PERF_RECORD_SAMPLE;
	struct made_up_event *owner = (is_sample ? sample_rings : sideband_rings)[cpu];
	const uint8_t *bytes = (const uint8_t *)&entry->record;
	const struct ring *ring = &owner->ring;
	uint64_t start = owner->head, end = start + entry->record.size;

	/* A full sideband ring would have the recording read the real /proc. */
	if (end - __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE) >
	    (is_sample ? ring->size : ring->size / 2))
		return false;
	put(ring, start, head, head_size);
	put(ring, start + head_size, bytes + head_size, entry->head_size - head_size);
	if (entry->tail_size)
		put(ring, end - entry->tail_size, bytes + entry->head_size, entry->tail_size);
	owner->head = end;
	__atomic_store_n(&ring->control->data_head, end, __ATOMIC_RELEASE);
	if (end - owner->woken_at > owner->watermark_bytes) {
		owner->woken_at = end - (end - owner->woken_at) % owner->watermark_bytes;
		eventfd_write(owner->fd, 1);
	}
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(cpu_list_read) __real_cpu_list_read, __wrap_cpu_list_read;
typeof(ring_map) __real_ring_map, __wrap_ring_map;
typeof(sampler_revive_cpus) __wrap_sampler_revive_cpus;
int __real_ppoll(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *);
int __real_ioctl(int fd, unsigned long request, void *argument);
int __real_close(int fd);
typeof(__real_ppoll) __wrap_ppoll;
typeof(__real_ioctl) __wrap_ioctl;
typeof(__real_close) __wrap_close;

int __wrap_cpu_list_read(int dir_fd, const char *path, struct cpu_list *ret)
{
	if (!text_ends_with(path, "/cpu/present"))
		return __real_cpu_list_read(dir_fd, path, ret);
	*ret = present;
	return 0;
}

void __wrap_sampler_revive_cpus(_unused_ struct sampler *sampler, struct cpu_list *ret_revived)
{
	*ret_revived = (struct cpu_list){};
}

int __wrap_ring_map(struct ring *ring, int perf_fd, size_t size, bool overwrite)
{
	struct made_up_event *event = &events[perf_fd];
	int r;

	if (!is_made_up(perf_fd))
		return __real_ring_map(ring, perf_fd, size, overwrite);
	r = ring_allocate(ring, size);
	if (r < 0)
		return r;
	/* The kernel's rings are in small pages, which are all there from the start. */
	madvise(ring->data, size, MADV_NOHUGEPAGE);
	memset(ring->data, 0, size);
	event->ring = *ring;
	(event->watermark_bytes == 1 ? sideband_rings : sample_rings)[event->cpu] = event;
	return 0;
}

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	if (!is_made_up(fd))
		return __real_ioctl(fd, request, argument);
	if (request == PERF_EVENT_IOC_ID)
		*(uint64_t *)argument = ++last_id;
	return 0;
}

/* A perf descriptor is readable once for each wake-up. */
int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		 const sigset_t *mask)
{
	int n_ready = __real_ppoll(fds, count, timeout, mask);
	eventfd_t ignored;

	for (nfds_t i = 0; n_ready > 0 && i < count; i++)
		if (fds[i].revents && is_made_up(fds[i].fd))
			eventfd_read(fds[i].fd, &ignored);
	return n_ready;
}

int __wrap_close(int fd)
{
	if (is_made_up(fd))
		events[fd].is_open = false;
	return __real_close(fd);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
