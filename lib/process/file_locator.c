/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/file_locator.h"

#include <elf.h>
#include <inttypes.h>
#include <link.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

static uint64_t timestamp_ns(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_SEC + time.tv_nsec;
}

static int read_stamp(int fd, struct file_stamp *ret)
{
	struct statx status;

	/* DONT_SYNC keeps NFS and FUSE from asking their servers. */
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME,
		  &status) < 0)
		return negative_errno();
	if (!S_ISREG(status.stx_mode))
		return -ENOEXEC;
	*ret = (struct file_stamp){
		.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.inode = status.stx_ino,
		.size = status.stx_size,
		.modified_ns = timestamp_ns(status.stx_mtime),
		.changed_ns = timestamp_ns(status.stx_ctime),
		.created_ns = timestamp_ns(status.stx_btime),
	};
	return 0;
}

/* Takes over what open() returned. */
static int with_stamp(int opened_fd, struct file_stamp *ret)
{
	_cleanup_close_ int fd = opened_fd;
	int r = fd < 0 ? negative_errno() : read_stamp(fd, ret);

	return r < 0 ? r : take_fd(fd);
}

/* The kernel's own name for a file has no symbolic link in it. */
static int open_path(int root_fd, const char *path, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS | resolve };

	return syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

_printf_(1, 2) static int open_in_proc(const char *format, ...)
{
	char path[96];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return open(path, O_PATH | O_CLOEXEC);
}

/* Times that still lie ahead come from a clock that was wrong, and prove nothing. */
static bool rewritten_since_mapped(const struct file_locator *where, const struct file_stamp *stamp)
{
	uint64_t written_ns = MAX(stamp->modified_ns, stamp->created_ns);

	return written_ns > where->mapped_ns && stamp->changed_ns > where->mapped_ns &&
	       written_ns <= clock_now_ns(CLOCK_REALTIME);
}

/*
 * btrfs and overlayfs give stat() other devices than they give perf, and overlayfs may set an
 * inode number's high bits. So this must do for a file that was reached through its own process.
 */
static bool same_inode(const struct file_locator *where, const struct file_stamp *stamp)
{
	return (uint32_t)stamp->inode == (uint32_t)where->inode &&
	       !rewritten_since_mapped(where, stamp);
}

bool file_locator_matches(const struct file_locator *where, const struct file_stamp *stamp)
{
	return stamp->device == where->device && stamp->inode == where->inode &&
	       same_inode(where, stamp);
}

/* Needs CAP_CHECKPOINT_RESTORE. */
static int through_mapping(const struct file_locator *where)
{
	return open_in_proc("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, where->tid, where->start,
			    where->end);
}

static int through_root(const struct file_locator *where)
{
	_cleanup_close_ int root_fd = open_in_proc("/proc/%u/root", where->tid);

	return root_fd < 0 ? -1 : open_path(root_fd, where->path, RESOLVE_IN_ROOT);
}

static int through_program(const struct file_locator *where)
{
	return open_in_proc("/proc/%u/exe", where->tid);
}

static int through_our_root(const struct file_locator *where)
{
	return open_path(AT_FDCWD, where->path, 0);
}

/* Every process of our own word size has the same vDSO as we do. */
static int copy_vdso(void)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	_cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!image || fd < 0 ||
	    file_write_all(fd, image, image->e_shoff + image->e_shnum * sizeof(ElfW(Shdr))) < 0)
		return -ENOENT;
	return take_fd(fd);
}

/* All copies are one file, and it never changes. */
static const struct file_stamp vdso_stamp;

int file_locator_find(const struct file_locator *where, struct file_stamp *ret_stamp)
{
	static const struct {
		int (*open)(const struct file_locator *where);
		bool (*accept)(const struct file_locator *where, const struct file_stamp *stamp);
	} ways[] = {
		{ through_mapping, same_inode },
		{ through_root, same_inode },
		{ through_program, file_locator_matches },
		{ through_our_root, file_locator_matches },
	};

	if (text_equal(where->path, VDSO_PATH)) {
		*ret_stamp = vdso_stamp;
		return copy_vdso();
	}
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		_cleanup_close_ int fd = with_stamp(ways[i].open(where), ret_stamp);

		if (fd >= 0 && ways[i].accept(where, ret_stamp))
			return take_fd(fd);
	}
	return -ENOENT;
}

int file_locator_peek(const struct file_locator *where, struct file_stamp *ret_stamp)
{
	return with_stamp(open_path(AT_FDCWD, where->path, RESOLVE_CACHED), ret_stamp);
}

bool file_stamp_same_content(const struct file_stamp *a, const struct file_stamp *b)
{

	return a->device == b->device && a->inode == b->inode && a->size == b->size &&
	       a->modified_ns == b->modified_ns && a->created_ns == b->created_ns;
}

bool file_stamp_holds(int fd, const struct file_stamp *stamp)
{
	struct file_stamp now = {};

	return file_stamp_same_content(stamp, &vdso_stamp) ||
	       (read_stamp(fd, &now) == 0 && file_stamp_same_content(&now, stamp));
}

int file_stamp_open(int found_fd, const struct file_stamp *stamp)
{
	char path[32];
	int fd;

	if (!file_stamp_holds(found_fd, stamp))
		return -ESTALE;
	/* O_NONBLOCK refuses to wait for a lease, which the file's owner could hold against us. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found_fd);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}

int file_locator_open_root(uint32_t tid)
{
	int fd = open_in_proc("/proc/%u/root", tid);

	return fd >= 0 ? fd : open("/", O_PATH | O_CLOEXEC);
}
