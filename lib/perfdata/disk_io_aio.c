/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <aio.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/error.h"
#include "perfdata/disk_io.h"

/* POSIX aio cannot make one request depend on another, so it takes one step at a time. */
static int attempt(_unused_ struct disk_io *io, const struct disk_step *steps,
		   _unused_ size_t n_steps, int *ret_results)
{
	struct aiocb request = {
		.aio_fildes = steps->fd,
		.aio_buf = (void *)steps->bytes,
		.aio_nbytes = steps->size,
		.aio_offset = (off_t)steps->offset,
		.aio_sigevent.sigev_notify = SIGEV_NONE,
	};
	const struct aiocb *awaited = &request;
	int error;

	if ((steps->bytes ? aio_write(&request) : aio_fsync(O_SYNC, &request)) < 0)
		return negative_errno();
	while ((error = aio_error(&request)) == EINPROGRESS)
		aio_suspend(&awaited, 1, NULL);
	ret_results[0] = error ? -error : (int)aio_return(&request);
	return 1;
}

static void free_aio(struct disk_io *io)
{
	free(io);
}

int disk_io_aio_new(struct disk_io **ret)
{
	struct disk_io *io = malloc(sizeof(*io));

	if (!io)
		return -ENOMEM;
	/* glibc's worker would otherwise exit, and start again, between one commit and the next. */
	aio_init(&(struct aioinit){ .aio_threads = 20, .aio_num = 64, .aio_idle_time = 5 });
	*io = (struct disk_io){ .name = "aio", .attempt = attempt, .free = free_aio };
	*ret = io;
	return 0;
}
