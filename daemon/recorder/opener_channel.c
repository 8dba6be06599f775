/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* syscall() throughout: libc's wrappers may use socketcall(), which the opener's filter forbids. */
#include "opener_channel.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(OPENER_MAX_FDS * sizeof(int))];
};

int opener_send(int socket_fd, const void *message, size_t size, const struct opener_fds *fds)
{
	size_t fds_size = fds->count * sizeof(int);
	struct iovec body = { (void *)message, size };
	union rights rights = { .space = {} };
	const struct msghdr packet = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = fds_size ? CMSG_SPACE(fds_size) : 0,
	};

	rights.header.cmsg_len = CMSG_LEN(fds_size);
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&rights.header), fds->fds, fds_size);
	if (TEMP_FAILURE_RETRY(syscall(SYS_sendmsg, socket_fd, &packet, MSG_NOSIGNAL)) < 0)
		return negative_errno();
	return 0;
}

int opener_receive(int socket_fd, void *ret_message, size_t size, struct opener_fds *ret_fds)
{
	struct iovec body = { ret_message, size };
	union rights rights = { .space = {} };
	struct msghdr packet = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(sizeof(ret_fds->fds)),
	};
	long n = TEMP_FAILURE_RETRY(
		syscall(SYS_recvmsg, socket_fd, &packet, MSG_CMSG_CLOEXEC | MSG_TRUNC));

	ret_fds->count = 0;
	if (rights.header.cmsg_type == SCM_RIGHTS) {
		ret_fds->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(ret_fds->fds, CMSG_DATA(&rights.header), ret_fds->count * sizeof(int));
	}
	if (n <= 0)
		return -EPIPE;
	if ((size_t)n != size)
		return -EBADMSG;
	return packet.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}

void opener_fds_close(struct opener_fds *fds)
{
	while (fds->count > 0)
		syscall(SYS_close, fds->fds[--fds->count]);
}
