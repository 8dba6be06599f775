/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A library to preload, which makes one allocation, write or sync fail.
 *
 * Each such call is described by a line: its function, which call from that place it is, and the
 * program's innermost frames. The lines go to the file $FAIL_ONE_LOG, which must have its final
 * size. The call whose line is $FAIL_ONE fails.
 */
#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <liburing.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_FRAMES 6
#define ALL_FRAMES 40
#define MAX_PLACES 65536
/* A write's place does not tell a segment's first batch from its last. */
#define CALLS_PER_DISK_PLACE 8

#define NEXT(name)                                                                \
	({                                                                        \
		static void *next_;                                               \
		(__typeof__(name) *)(next_ ?: (next_ = dlsym(RTLD_NEXT, #name))); \
	})

/* Shared with forked children, and written without a system call that a filter could refuse. */
static struct log {
	size_t used;
	char text[];
} * shared_log;
static size_t log_capacity;
static char *chosen;
static struct image {
	uintptr_t base, size;
} program, linker;
static struct place {
	uint64_t hash;
	unsigned n_calls;
} places[MAX_PLACES];
static __thread bool is_inside __attribute__((tls_model("initial-exec")));

static bool lies_in(const struct image *image, const void *address)
{
	return (uintptr_t)address - image->base < image->size;
}

/* The program comes first. */
static int note_image(struct dl_phdr_info *info, size_t size, void *context)
{
	struct image image = { .base = info->dlpi_addr };

	(void)size, (void)context;
	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_LOAD)
			image.size = info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz;
	if (program.size == 0)
		program = image;
	else if (image.base == getauxval(AT_BASE))
		linker = image;
	return 0;
}

__attribute__((constructor)) static void arm(void)
{
	int fd = open(getenv("FAIL_ONE_LOG") ?: "", O_RDWR | O_CLOEXEC);
	off_t size = lseek(fd, 0, SEEK_END);
	void *first_use_allocates;

	if (size < 0)
		abort();
	backtrace(&first_use_allocates, 1);
	dl_iterate_phdr(note_image, NULL);
	chosen = getenv("FAIL_ONE");
	unsetenv("LD_PRELOAD");
	log_capacity = size - sizeof(*shared_log);
	shared_log = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

/* A caller in a library is known by its place in the page, which is the same in each run. */
static int describe(const char *function, const void *caller, char *line)
{
	void *frames[ALL_FRAMES];
	int n_frames = backtrace(frames, ALL_FRAMES), n_own = 0;
	int length = sprintf(line, "%s %zx", function, (uintptr_t)caller % 4096);

	for (int i = 0; i < n_frames && n_own < OWN_FRAMES; i++) {
		if (lies_in(&program, frames[i])) {
			length += sprintf(line + length, " %zx",
					  (uintptr_t)frames[i] - program.base - 1);
			n_own++;
		}
	}
	return n_own ? length : 0;
}

static unsigned count_call(const char *place)
{
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

	while (*place)
		hash = (hash ^ *place++) * 0x100000001b3;
	for (size_t i = hash >> 32;; i++) {
		struct place *slot = &places[i % MAX_PLACES];
		uint64_t found = __sync_val_compare_and_swap(&slot->hash, 0, hash);

		if (found == 0 || found == hash)
			return __sync_add_and_fetch(&slot->n_calls, 1);
	}
}

static bool is_chosen(const char *function, const void *caller, unsigned max_calls)
{
	char line[256];
	int length = describe(function, caller, line);
	unsigned number = count_call(line);
	size_t at;

	if (length == 0 || number > max_calls)
		return false;
	length += sprintf(line + length, " #%u\n", number);
	at = __atomic_fetch_add(&shared_log->used, length, __ATOMIC_RELAXED);
	if (at + length > log_capacity)
		abort();
	memcpy(shared_log->text + at, line, length);
	line[length - 1] = '\0';
	return chosen && strcmp(line, chosen) == 0;
}

static bool should_fail(const char *function, const void *caller, unsigned max_calls)
{
	bool fails;

	if (!shared_log || is_inside)
		return false;
	is_inside = true;
	fails = is_chosen(function, caller, max_calls);
	is_inside = false;
	return fails;
}

#define FAILS(max_calls) should_fail(__func__, __builtin_return_address(0), max_calls)

/* The first is a tail call, so that LeakSanitizer sees what is the dynamic linker's to keep. */
#define ALLOCATOR(type, name, failure, parameters, ...)                                        \
	type name parameters                                                                   \
	{                                                                                      \
		type result;                                                                   \
                                                                                               \
		if (!shared_log || is_inside || lies_in(&linker, __builtin_return_address(0))) \
			return NEXT(name)(__VA_ARGS__);                                        \
		if (FAILS(1))                                                                  \
			return errno = ENOMEM, failure;                                        \
		is_inside = true;                                                              \
		result = NEXT(name)(__VA_ARGS__);                                              \
		is_inside = false;                                                             \
		return result;                                                                 \
	}

#define DISK_CALL(type, name, applies, code, parameters, ...)                              \
	type name parameters                                                               \
	{                                                                                  \
		return (applies) && FAILS(CALLS_PER_DISK_PLACE) ? (errno = (code), -1) :   \
								  NEXT(name)(__VA_ARGS__); \
	}

static bool is_file(int fd)
{
	struct stat status;

	return fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* The C library's headers name the parameters otherwise. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
ALLOCATOR(void *, malloc, NULL, (size_t size), size)
ALLOCATOR(void *, calloc, NULL, (size_t n, size_t size), n, size)
ALLOCATOR(void *, realloc, NULL, (void *old, size_t size), old, size)
ALLOCATOR(void *, aligned_alloc, NULL, (size_t step, size_t size), step, size)
ALLOCATOR(void *, mmap, MAP_FAILED, (void *at, size_t size, int how, int flags, int fd, off_t from),
	  at, size, how, flags, fd, from)
ALLOCATOR(int, pthread_create, EAGAIN,
	  (pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *argument),
	  thread, attr, run, argument)
ALLOCATOR(void *, reallocarray, NULL, (void *old, size_t n, size_t size), old, n, size)
ALLOCATOR(char *, strdup, NULL, (const char *text), text)
ALLOCATOR(char *, strndup, NULL, (const char *text, size_t size), text, size)

DISK_CALL(ssize_t, write, is_file(fd), ENOSPC, (int fd, const void *bytes, size_t size), fd, bytes, size)
DISK_CALL(ssize_t, pwrite, true, ENOSPC, (int fd, const void *bytes, size_t size, off_t at),
	  fd, bytes, size, at)
DISK_CALL(ssize_t, sendfile, true, ENOSPC, (int to, int from, off_t *at, size_t size), to, from, at, size)
DISK_CALL(int, fsync, true, EIO, (int fd), fd)
DISK_CALL(int, fdatasync, true, EIO, (int fd), fd)
DISK_CALL(int, ftruncate, true, EIO, (int fd, off_t size), fd, size)
DISK_CALL(int, fchmod, true, EIO, (int fd, mode_t mode), fd, mode)
DISK_CALL(int, futimens, true, EIO, (int fd, const struct timespec times[2]), fd, times)
DISK_CALL(int, mkdirat, true, ENOSPC, (int dir, const char *path, mode_t mode), dir, path, mode)
DISK_CALL(int, linkat, true, ENOSPC, (int dir, const char *path, int to_dir, const char *to, int flags),
	  dir, path, to_dir, to, flags)
DISK_CALL(int, symlinkat, true, ENOSPC, (const char *to, int dir, const char *path), to, dir, path)
DISK_CALL(int, renameat, true, ENOSPC, (int dir, const char *path, int to_dir, const char *to),
	  dir, path, to_dir, to)
/* clang-format on */

/*
 * These are submitted, and then fail in the kernel, for a bad descriptor or offset. So it is the
 * real back end that reports the failure, and that cancels what was linked to it.
 */

int aio_write(struct aiocb *request)
{
	if (FAILS(CALLS_PER_DISK_PLACE))
		request->aio_offset = -1;
	return NEXT(aio_write)(request);
}

int aio_fsync(int how, struct aiocb *request)
{
	if (FAILS(CALLS_PER_DISK_PLACE))
		request->aio_fildes = open("/", O_PATH | O_CLOEXEC);
	return NEXT(aio_fsync)(how, request);
}

int io_uring_submit_and_wait(struct io_uring *ring, unsigned n_awaited)
{
	for (unsigned i = ring->sq.sqe_head; i != ring->sq.sqe_tail; i++) {
		struct io_uring_sqe *step = &ring->sq.sqes[i & *ring->sq.kring_mask];
		const char *name = step->opcode == IORING_OP_FSYNC ? "uring_fsync" : "uring_write";

		if (should_fail(name, __builtin_return_address(0), CALLS_PER_DISK_PLACE))
			step->fd = -1;
	}
	return NEXT(io_uring_submit_and_wait)(ring, n_awaited);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
