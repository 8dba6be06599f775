/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/untrusted_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/error.h"

int untrusted_file_open(int root_fd, const char *path, enum untrusted_links links,
			struct stat *ret_stat)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS |
			   (links == UNTRUSTED_REFUSE_LINKS ? RESOLVE_NO_SYMLINKS : 0),
	};
	_cleanup_close_ int handle = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	char handle_path[32];
	struct stat st;
	int fd;

	if (handle < 0 || fstat(handle, &st) < 0)
		return negative_errno();
	if (!S_ISREG(st.st_mode))
		return -ENODEV;
	/* O_NONBLOCK, or the holder of a lease on the file could make us wait. */
	snprintf(handle_path, sizeof(handle_path), "/proc/self/fd/%d", handle);
	fd = open(handle_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	*ret_stat = st;
	return fd;
}
