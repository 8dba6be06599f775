/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * bpf_ring.h: reads a BPF ring buffer. Unlike libbpf's reader, it can look at a record and leave
 * it, as merging by time needs. Not thread-safe.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it. */
struct bpf_ring {
	unsigned long *consumed;
	unsigned long *produced;
	const uint8_t *data; /* mapped twice over, so that no record wraps */
	size_t size;
};

/* Call bpf_ring_done() on failure too. */
int bpf_ring_map(struct bpf_ring *ring, int map_fd, size_t size);
void bpf_ring_done(struct bpf_ring *ring);

/* The oldest record, or NULL. It waits for one that is being written, so no writer may sleep. */
const void *bpf_ring_first(struct bpf_ring *ring);
void bpf_ring_pop(struct bpf_ring *ring);
