/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/bpf_ring.h"

#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

int bpf_ring_map(struct bpf_ring *ring, int map_fd, size_t size)
{
	size_t page = getpagesize();
	void *mapped = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);

	if (mapped == MAP_FAILED)
		return negative_errno();
	ring->consumed = mapped;
	mapped = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, map_fd, (off_t)page);
	if (mapped == MAP_FAILED)
		return negative_errno();
	ring->produced = mapped;
	ring->data = (uint8_t *)mapped + page;
	ring->size = size;
	return 0;
}

void bpf_ring_done(struct bpf_ring *ring)
{
	if (ring->consumed)
		munmap(ring->consumed, getpagesize());
	if (ring->produced)
		munmap(ring->produced, getpagesize() + 2 * ring->size);
	*ring = (struct bpf_ring){};
}

static const uint32_t *first_header(const struct bpf_ring *ring)
{
	return (const void *)(ring->data + (*ring->consumed & (ring->size - 1)));
}

const void *bpf_ring_first(struct bpf_ring *ring)
{
	/* Both pair with the kernel's barriers, in reserving a record and in submitting it. */
	while (*ring->consumed != __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
		uint32_t header = __atomic_load_n(first_header(ring), __ATOMIC_ACQUIRE);

		if (header & BPF_RINGBUF_BUSY_BIT)
			sched_yield();
		else if (header & BPF_RINGBUF_DISCARD_BIT)
			bpf_ring_pop(ring);
		else
			return (const uint8_t *)first_header(ring) + BPF_RINGBUF_HDR_SZ;
	}
	return NULL;
}

void bpf_ring_pop(struct bpf_ring *ring)
{
	size_t size = BPF_RINGBUF_HDR_SZ + (*first_header(ring) & ~BPF_RINGBUF_DISCARD_BIT);

	__atomic_store_n(ring->consumed, *ring->consumed + ALIGN_UP(size, 8), __ATOMIC_RELEASE);
}
