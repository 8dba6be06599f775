/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * stalled_stack FILE: starts a thread that waits for good, prints a line, and reads its input. The
 * pages above that thread's stack never arrive, as from a swap device that has hung: they belong to
 * a FUSE mount over FILE, which only this process sees.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define STACK_BYTES (256 << 10)
#define FILE_BYTES (2 * STACK_BYTES)

static int device;

static void reply(const struct fuse_in_header *request, const void *body, size_t size)
{
	struct fuse_out_header header = { .len = sizeof(header) + size, .unique = request->unique };

	writev(device, (struct iovec[]){ { &header, sizeof(header) }, { (void *)body, size } }, 2);
}

static void *serve(void *unused)
{
	static const struct fuse_init_out version = { .major = FUSE_KERNEL_VERSION,
						      .minor = FUSE_KERNEL_MINOR_VERSION };
	static const struct fuse_attr_out file = { .attr = { .size = FILE_BYTES,
							     .mode = S_IFREG } };
	static char zeros[STACK_BYTES];
	static struct {
		struct fuse_in_header header;
		struct fuse_read_in read;
		char rest[FUSE_MIN_READ_BUFFER];
	} request;

	while (read(device, &request, sizeof(request)) > 0) {
		if (request.header.opcode == FUSE_INIT)
			reply(&request.header, &version, sizeof(version));
		else if (request.header.opcode == FUSE_GETATTR)
			reply(&request.header, &file, sizeof(file));
		else if (request.header.opcode == FUSE_OPEN)
			reply(&request.header, zeros, sizeof(struct fuse_open_out));
		else if (request.header.opcode != FUSE_READ)
			reply(&request.header, NULL, 0);
		else if (request.read.offset < STACK_BYTES)
			reply(&request.header, zeros, request.read.size);
	}
	return unused;
}

static void *hang(void *unused)
{
	puts("hanging");
	fflush(stdout);
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;
	char options[80];
	void *stack;
	int file;

	device = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=%o,user_id=0,group_id=0", device,
		 S_IFREG);
	if (argc != 2 || device < 0 || unshare(CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("stalled", argv[1], "fuse", 0, options) < 0)
		err(1, "cannot mount");
	pthread_create(&thread, NULL, serve, NULL);

	/* The kernel learns the size only when it is asked for it. */
	file = open(argv[1], O_RDONLY);
	stack = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
	if (stack == MAP_FAILED)
		err(1, "cannot map");
	close(file);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_BYTES);
	pthread_create(&thread, &attributes, hang, NULL);
	while (getchar() != EOF)
		continue;
	return 0;
}
