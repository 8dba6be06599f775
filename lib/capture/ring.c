/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/ring.h"

#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "capture/records.h"

static int map_pages(struct ring *ring, size_t size, int protection, int flags, int fd)
{
	size_t page_size = getpagesize();
	uint8_t *pages = mmap(NULL, page_size + size, protection, flags, fd, 0);

	if (pages == MAP_FAILED)
		return negative_errno();
	*ring = (struct ring){ .control = (void *)pages, .data = pages + page_size, .size = size };
	return 0;
}

int ring_map(struct ring *ring, int perf_fd, size_t size, bool overwrite)
{
	return map_pages(ring, size, PROT_READ | (overwrite ? 0 : PROT_WRITE), MAP_SHARED, perf_fd);
}

int ring_allocate(struct ring *ring, size_t size)
{
	return map_pages(ring, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void ring_done(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	*ring = (struct ring){};
}

static size_t size_before_end(const struct ring *ring, uint64_t position, size_t size)
{
	return MIN(size, ring->size - (position & (ring->size - 1)));
}

const void *ring_join(const struct ring *ring, uint64_t position, size_t size, void *scratch)
{
	size_t first = size_before_end(ring, position, size);

	memcpy(mempcpy(scratch, ring_at(ring, position), first), ring->data, size - first);
	return scratch;
}

bool ring_append(struct ring *ring, const struct perf_event_header *record)
{
	uint64_t head = ring_head(ring);
	size_t first = size_before_end(ring, head, record->size);

	if (head + record->size - ring_tail(ring) > ring->size)
		return false;
	memcpy((void *)ring_at(ring, head), record, first);
	memcpy(ring->data, (const char *)record + first, record->size - first);
	__atomic_store_n(&ring->control->data_head, head + record->size, __ATOMIC_RELEASE);
	return true;
}

int ring_copy_backward(const struct ring *ring, struct ring *ret)
{
	uint64_t position = ring_head(ring);
	size_t room = ring->size;
	int r = ring_allocate(ret, ring->size);

	if (r < 0)
		return r;
	/*
	 * The head is the newest record, and older ones follow it. They end at space never written,
	 * which is zero, or at the one whose end the newest has overwritten.
	 */
	while (room > 0) {
		size_t size = ((const struct perf_event_header *)ring_at(ring, position))->size;

		if (size == 0 || size % 8 || size > room)
			break;
		room -= size;
		ring_join(ring, position, size, ret->data + room);
		position += size;
	}
	ret->control->data_tail = room;
	ret->control->data_head = ring->size;
	return 0;
}
