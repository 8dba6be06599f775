/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "s3_symbols.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "s3_bucket.h"
#include "store/cache_layout.h"

/* Some entries never come, such as those of programs that vanished unread. A JVM's comes late. */
#define MAX_WAIT_NS (7 * NS_PER_DAY)

struct sender {
	struct courier *courier;
	const struct bucket_host *host;
	char archive[PATH_MAX];
	int marks_fd; /* negative if it cannot be made: all is then sent every time */
};

struct mark_name {
	char text[sizeof(struct build_id_text) + NAME_MAX + 1];
};

static struct mark_name mark_name(const struct build_id *id, const char *file)
{
	struct mark_name name;

	snprintf(name.text, sizeof(name.text), "%s.%s", build_id_format(id).text, file);
	return name;
}

/* Another bucket, or another name for the host, has other marks. */
static void sender_init(struct sender *sender, struct courier *courier,
			const struct bucket_host *host)
{
	const struct section *section = courier_section(courier);
	const char *url = section_text(section, "url");
	uint64_t place = XXH3_64bits_withSeed(url, strlen(url), XXH3_64bits(host, sizeof(*host)));
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" STORE_EXPORT, courier_store(courier));
	_cleanup_close_ int export_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	snprintf(path, sizeof(path), "%s.symbols-%016" PRIx64, section->name, place);
	*sender = (struct sender){
		.courier = courier,
		.host = host,
		.marks_fd = export_fd < 0 ? -1 : directory_create(export_fd, path, 0750),
	};
	snprintf(sender->archive, sizeof(sender->archive), "%s/" STORE_SYMBOLS,
		 courier_store(courier));
}

static void sender_done(struct sender *sender)
{
	closep(&sender->marks_fd);
}

/* It needs no sync: a mark that is lost costs one upload. */
static void set_mark(const struct sender *sender, const char *name, struct timespec mtime)
{
	_cleanup_close_ int fd =
		openat(sender->marks_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);

	if (fd >= 0)
		futimens(fd, (struct timespec[]){ mtime, mtime });
}

static bool is_marked(const struct sender *sender, const char *name, struct timespec mtime)
{
	struct stat mark;

	return fstatat(sender->marks_fd, name, &mark, 0) == 0 &&
	       timespec_to_ns(mark.st_mtim) == timespec_to_ns(mtime);
}

/* Returns 1 if the bucket has had the file as it is now, or 0 if the archive has no such file. */
static int send_file(const struct sender *sender, const struct build_id *id, const char *file,
		     struct error *err)
{
	struct mark_name mark = mark_name(id, file);
	_cleanup_close_ int fd = -1;
	char path[PATH_MAX];
	struct stat st;
	int r;

	if (cache_entry_path(sender->archive, id, file, path) < 0)
		return 0;
	if (stat(path, &st) == 0 && is_marked(sender, mark.text, st.st_mtim))
		return 1;
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot open %s", path);
	if (!S_ISREG(st.st_mode))
		return 0;
	r = s3_bucket_put(sender->courier, bucket_symbols_key(sender->host, id, file).text, fd,
			  err);
	if (r < 0)
		return r;
	set_mark(sender, mark.text, st.st_mtim);
	return 1;
}

/*
 * Returns whether the archive has the entry. That of the kernel's own id is a second name for some
 * boot's kallsyms, which only stock perf would look for, and under a path that a bucket lacks.
 */
static int send_entry(const struct sender *sender, const struct build_id *id, bool is_kallsyms,
		      struct error *err)
{
	_cleanup_close_ int entry_fd = cache_entry_open(sender->archive, id);
	bool has_names = false;
	int r = 0;

	if (entry_fd < 0 && entry_fd != -ENOENT)
		return error_set(err, entry_fd, "cannot read %s", sender->archive);
	for (size_t i = 0; r >= 0 && entry_fd >= 0 && i < CACHE_ENTRY_FILES; i++) {
		const char *file = cache_entry_files[i];

		if (!cache_entry_has(entry_fd, file))
			continue;
		has_names = true;
		if (is_kallsyms == text_equal(file, CACHE_KALLSYMS))
			r = send_file(sender, id, file, err);
	}
	return r < 0 ? r : has_names;
}

static int send_or_await(const struct sender *sender, const struct build_id *id, bool is_kallsyms,
			 struct error *err)
{
	int r = id->size > 0 ? send_entry(sender, id, is_kallsyms, err) : 1;

	if (r == 0)
		set_mark(sender, mark_name(id, is_kallsyms ? CACHE_KALLSYMS : CACHE_ELF).text,
			 (struct timespec){});
	return MIN(r, 0);
}

int s3_symbols_send(struct courier *courier, const struct bucket_host *host,
		    const struct segment_info *info, struct error *err)
{
	_cleanup_(sender_done) struct sender sender = { .marks_fd = -1 };
	int r;

	sender_init(&sender, courier, host);
	r = send_or_await(&sender, &info->kallsyms_id, true, err);
	for (size_t i = 0; r == 0 && i < info->n_build_ids; i++)
		if (memcmp(&info->build_ids[i], &info->kallsyms_id, sizeof(info->kallsyms_id)) != 0)
			r = send_or_await(&sender, &info->build_ids[i], false, err);
	return r;
}

/* Also drops the mark once it stands for nothing. */
static int refresh_mark(const struct sender *sender, const char *name, struct error *err)
{
	const char *file = strchr(name, '.');
	struct build_id_text hex;
	struct build_id id;
	struct stat mark;
	int r;

	snprintf(hex.text, sizeof(hex.text), "%.*s", (int)strcspn(name, "."), name);
	if (!file++ || build_id_parse(hex.text, &id) < 0 ||
	    fstatat(sender->marks_fd, name, &mark, 0) < 0)
		return 0;
	if (timespec_to_ns(mark.st_mtim) == 0) {
		r = send_entry(sender, &id, text_equal(file, CACHE_KALLSYMS), err);
		if (r < 0 || (r == 0 && timespec_to_ns(mark.st_ctim) + MAX_WAIT_NS >
						clock_now_ns(CLOCK_REALTIME)))
			return r;
		r = !is_marked(sender, name, mark.st_mtim);
	} else {
		r = send_file(sender, &id, file, err);
	}
	if (r == 0)
		unlinkat(sender->marks_fd, name, 0);
	return MIN(r, 0);
}

int s3_symbols_refresh(struct courier *courier, const struct bucket_host *host, struct error *err)
{
	_cleanup_(sender_done) struct sender sender = { .marks_fd = -1 };
	_cleanup_(closedirp) DIR *marks = NULL;
	const struct dirent *mark;
	int r = 0;

	sender_init(&sender, courier, host);
	marks = directory_open(sender.marks_fd, ".");
	while (r == 0 && marks && (mark = readdir(marks)))
		r = refresh_mark(&sender, mark->d_name, err);
	return r;
}
