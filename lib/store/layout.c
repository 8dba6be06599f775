/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/layout.h"

#include <inttypes.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define TIME_FORMAT "%Y%m%dT%H%M%SZ"

const char *store_directory(const char *option)
{
	const char *variable = getenv("PERFKEEP_STATE_DIR");

	return option ?: variable && *variable ? variable : "/var/lib/perfkeep";
}

int store_open(const char *directory, struct error *err)
{
	_cleanup_close_ int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int64_t version = STORE_VERSION;
	int r = fd < 0 ? negative_errno() : file_read_int(fd, "version", &version);

	/* Segments copied elsewhere without the version file still make a store. */
	if (fd < 0 || (r < 0 && r != -ENOENT)) {
		error_set(err, r, "cannot open the store %s", directory);
		if (r == -EACCES)
			error_remedy(err, "run as root or as a member of the group perfkeep");
		return r;
	}
	if (version > STORE_VERSION)
		return error_say(err, -EPROTONOSUPPORT,
				 "the store %s is of a newer perfkeep (version %" PRId64 ")",
				 directory, version);
	return take_fd(fd);
}

int session_name_check(const char *name, struct error *err)
{
	size_t length = strspn(name, NAME_CHARACTERS);

	if (length > 0 && length <= SESSION_NAME_MAX && !name[length] && !strchr(".-", name[0]))
		return 0;
	error_say(err, -EINVAL, "\"%.100s\" cannot name a session", name);
	error_remedy(err,
		     "use up to %d letters, digits, '_', '.' and '-', with no '.' or '-' first",
		     SESSION_NAME_MAX);
	return -EINVAL;
}

struct segment_name segment_name_make(uint64_t number, uint64_t start_ns)
{
	time_t seconds = start_ns / NS_PER_SEC;
	struct segment_name name = { .number = number, .start_ns = seconds * NS_PER_SEC };
	int length = snprintf(name.text, sizeof(name.text), "%010" PRIu64 "-", number);
	struct tm tm;

	strftime(name.text + length, sizeof(name.text) - length, TIME_FORMAT ".perf.data",
		 gmtime_r(&seconds, &tm));
	return name;
}

int segment_name_parse(const char *text, struct segment_name *ret)
{
	struct segment_name name;
	struct tm tm = {};
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (end != text + 10 || !strptime(end, "-" TIME_FORMAT, &tm))
		return -EINVAL;
	name = segment_name_make(number, timegm(&tm) * NS_PER_SEC);
	if (!text_equal(name.text, text))
		return -EINVAL;
	*ret = name;
	return 0;
}

struct segment_path segment_path_make(const char *session, const char *name)
{
	struct segment_path path;

	snprintf(path.text, sizeof(path.text), STORE_SESSIONS "/%s/%s", session, name);
	return path;
}

struct listing {
	size_t item_size;
	int (*parse)(const char *name, void *ret);
	int (*compare)(const void *a, const void *b);
	const char *first; /* names that sort before it are left out */
};

static int list_directory(int store_fd, const char *path, const struct listing *listing, void **ret,
			  size_t *ret_count)
{
	_cleanup_(closedirp) DIR *dir = directory_open(store_fd, path);
	_cleanup_(buffer_done) struct buffer items = {};
	struct dirent *entry;

	if (!dir && errno != ENOENT && errno != ENOTDIR)
		return negative_errno();
	while (buffer_reserve(&items, listing->item_size) && dir && (entry = readdir(dir)))
		if (strcmp(entry->d_name, listing->first) >= 0 &&
		    listing->parse(entry->d_name, items.data + items.size) == 0)
			items.size += listing->item_size;
	if (items.failed)
		return -ENOMEM;
	*ret_count = items.size / listing->item_size;
	qsort(items.data, *ret_count, listing->item_size, listing->compare);
	*ret = take_ptr(items.data);
	return 0;
}

static int parse_session(const char *name, void *ret)
{
	int r = session_name_check(name, NULL);

	if (r == 0)
		memcpy(((struct session_name *)ret)->text, name, strlen(name) + 1);
	return r;
}

static int compare_sessions(const void *a, const void *b)
{
	return strcmp(((const struct session_name *)a)->text,
		      ((const struct session_name *)b)->text);
}

int store_list_sessions(int store_fd, struct session_name **ret, size_t *ret_count)
{
	static const struct listing listing = { sizeof(**ret), parse_session, compare_sessions,
						"" };

	return list_directory(store_fd, STORE_SESSIONS, &listing, (void **)ret, ret_count);
}

static int parse_segment(const char *name, void *ret)
{
	return segment_name_parse(name, ret);
}

static int compare_segments(const void *a, const void *b)
{
	return strcmp(((const struct segment_name *)a)->text,
		      ((const struct segment_name *)b)->text);
}

int store_list_segments(int store_fd, const char *session, struct segment_name **ret,
			size_t *ret_count)
{
	return store_list_segments_from(store_fd, session, "", ret, ret_count);
}

int store_list_segments_from(int store_fd, const char *session, const char *first,
			     struct segment_name **ret, size_t *ret_count)
{
	const struct listing listing = { sizeof(**ret), parse_segment, compare_segments, first };

	return list_directory(store_fd, segment_path_make(session, "").text, &listing, (void **)ret,
			      ret_count);
}
