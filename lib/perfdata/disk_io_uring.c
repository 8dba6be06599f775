/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <liburing.h>
#include <stdlib.h>

#include "base/error.h"
#include "perfdata/disk_io.h"

struct uring_io {
	struct disk_io io;
	struct io_uring ring;
};

/* The steps go to the kernel as one linked chain, in one system call. */
static int attempt(struct disk_io *io, const struct disk_step *steps, size_t n_steps,
		   int *ret_results)
{
	struct io_uring *ring = &container_of(io, struct uring_io, io)->ring;
	int r;

	for (size_t i = 0; i < n_steps; i++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

		if (!sqe)
			return -EBUSY;
		if (steps[i].bytes)
			io_uring_prep_write(sqe, steps[i].fd, steps[i].bytes, steps[i].size,
					    steps[i].offset);
		else
			io_uring_prep_fsync(sqe, steps[i].fd, 0);
		io_uring_sqe_set_flags(sqe, i + 1 < n_steps ? IOSQE_IO_LINK : 0);
		sqe->user_data = i;
	}

	/* Once queued, the steps point at the caller's bytes, so they must be seen through. */
	do
		r = io_uring_submit_and_wait(ring, n_steps);
	while (r == -EINTR || r == -EAGAIN || (r >= 0 && io_uring_cq_ready(ring) < n_steps));
	if (r < 0)
		return r;

	for (struct io_uring_cqe *cqe; io_uring_peek_cqe(ring, &cqe) == 0;
	     io_uring_cqe_seen(ring, cqe))
		ret_results[cqe->user_data] = cqe->res;
	return (int)n_steps;
}

static void free_uring(struct disk_io *io)
{
	struct uring_io *uring = container_of(io, struct uring_io, io);

	io_uring_queue_exit(&uring->ring);
	free(uring);
}

int disk_io_uring_new(struct disk_io **ret)
{
	struct uring_io *uring = malloc(sizeof(*uring));
	int r = uring ? io_uring_queue_init(DISK_IO_MAX_STEPS, &uring->ring, 0) : -ENOMEM;

	if (r < 0) {
		free(uring);
		return r;
	}
	uring->io = (struct disk_io){ .name = "uring", .attempt = attempt, .free = free_uring };
	*ret = &uring->io;
	return 0;
}
