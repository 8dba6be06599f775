/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/disk_io.h"

#include "base/error.h"

int disk_io_new(enum disk_io_kind kind, struct disk_io **ret, struct error *err)
{
	int r = kind == DISK_IO_AIO ? -ENOSYS : disk_io_uring_new(ret);

	if (r == 0)
		return 0;
	if (kind == DISK_IO_URING) {
		error_set(err, r, "cannot use io_uring");
		error_remedy(err, "check kernel.io_uring_disabled and seccomp, or leave out --io");
		return r;
	}
	return disk_io_aio_new(ret) < 0 ? error_oom(err) : 0;
}

void disk_io_free(struct disk_io *io)
{
	if (io)
		io->free(io);
}

int disk_io_run(struct disk_io *io, struct disk_step *steps, size_t n_steps)
{
	while (n_steps > 0) {
		int results[DISK_IO_MAX_STEPS];
		int n_ran = io->attempt(io, steps, MIN(n_steps, DISK_IO_MAX_STEPS), results);

		if (n_ran < 0)
			return n_ran;
		for (int i = 0; i < n_ran; i++, steps++, n_steps--) {
			if (results[i] < 0)
				return results[i];
			if ((size_t)results[i] == steps->size)
				continue;
			if (results[i] == 0)
				return -EIO;
			/* Writing the rest either works or tells why not. */
			steps->bytes = (const char *)steps->bytes + results[i];
			steps->size -= results[i];
			steps->offset += results[i];
			break;
		}
	}
	return 0;
}
