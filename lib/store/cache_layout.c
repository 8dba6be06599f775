/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/cache_layout.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define DIRECTORY_MODE 0750
#define LINKS ".build-id"
#define LINK_TO_TOP "../../"
/* Where entries go whose path cannot be mirrored. */
#define ELSEWHERE "[other]"
#define MAX_PATH_BYTES 1024
#define MAX_DEPTH 32

const char *const cache_entry_files[CACHE_ENTRY_FILES] = { CACHE_ELF, CACHE_VDSO, CACHE_KALLSYMS,
							   CACHE_DEBUG };

struct link_name {
	char text[sizeof(LINKS) + sizeof(struct build_id_text) + 2];
};

static struct link_name link_name(const struct build_id *id)
{
	struct build_id_text hex = build_id_format(id);
	struct link_name name;

	snprintf(name.text, sizeof(name.text), LINKS "/%.2s/%s", hex.text, hex.text + 2);
	return name;
}

int cache_entry_path(const char *cache, const struct build_id *id, const char *name,
		     char ret[static PATH_MAX])
{
	if (id->size < 2)
		return -ENOENT;
	if (snprintf(ret, PATH_MAX, "%s/%s/%s", cache, link_name(id).text, name) >= PATH_MAX)
		return -ENAMETOOLONG;
	return 0;
}

int cache_entry_open(const char *cache, const struct build_id *id)
{
	char path[PATH_MAX];
	int r = cache_entry_path(cache, id, "", path);

	if (r < 0)
		return r;
	r = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return r < 0 ? negative_errno() : r;
}

/*
 * Whether a relative path stays in the cache and out of the way of other entries. Eight hex digits
 * or more could be an entry's own directory.
 */
static bool is_plain(const char *path)
{
	size_t depth = 0;

	if (strlen(path) > MAX_PATH_BYTES || text_after(path, LINKS))
		return false;
	for (const char *part = path;; part++) {
		size_t length = strcspn(part, "/");

		if (strspn(part, ".") == length || length > NAME_MAX || ++depth > MAX_DEPTH)
			return false;
		if (length >= 8 && length <= 2 * BUILD_ID_MAX &&
		    strspn(part, "0123456789abcdef") == length)
			return false;
		part += length;
		if (!*part)
			return true;
	}
}

static int make_directory(int cache_fd, const char *path)
{
	_cleanup_close_ int fd = directory_create(cache_fd, path, DIRECTORY_MODE);

	return MIN(fd, 0);
}

/* Removes the directory and those above it, as far as they are empty. Changes path. */
static void prune(int cache_fd, char *path)
{
	char *slash;

	while (unlinkat(cache_fd, path, AT_REMOVEDIR) == 0 && (slash = strrchr(path, '/')))
		*slash = '\0';
}

static int create_at(int cache_fd, const char *parent, const struct build_id *id)
{
	struct link_name link = link_name(id), links = link;
	char target[PATH_MAX], *directory = target + strlen(LINK_TO_TOP);
	int r;

	snprintf(target, sizeof(target), LINK_TO_TOP "%s/%s", parent, build_id_format(id).text);
	*strrchr(links.text, '/') = '\0';
	r = make_directory(cache_fd, directory) ?: make_directory(cache_fd, links.text);
	if (r == 0 && faccessat(cache_fd, link.text, F_OK, 0) < 0)
		unlinkat(cache_fd, link.text, 0); /* in case it dangles */
	if (r == 0 && symlinkat(target, cache_fd, link.text) < 0 && errno != EEXIST)
		r = negative_errno();
	if (r < 0)
		prune(cache_fd, directory);
	return r;
}

int cache_entry_create(const char *cache, const char *path, const struct build_id *id)
{
	_cleanup_close_ int cache_fd = -1;
	int r = cache_entry_open(cache, id);

	if (r != -ENOENT || id->size < 2)
		return r;
	cache_fd = directory_create(AT_FDCWD, cache, DIRECTORY_MODE);
	if (cache_fd < 0)
		return cache_fd;
	path += path[0] == '/';
	r = is_plain(path) ? create_at(cache_fd, path, id) : -EINVAL;
	if (r < 0)
		r = create_at(cache_fd, ELSEWHERE, id);
	return r ?: cache_entry_open(cache, id);
}

/* The stamp goes last, so that an interrupted removal can be taken up again. */
static int remove_files(int cache_fd, const char *entry)
{
	_cleanup_(closedirp) DIR *dir = directory_open(cache_fd, entry);
	const struct dirent *file;

	if (!dir)
		return negative_errno();
	while ((file = readdir(dir)))
		if (!text_equal(file->d_name, CACHE_STAMP) &&
		    unlinkat(dirfd(dir), file->d_name, 0) < 0 && errno != EISDIR && errno != ENOENT)
			return negative_errno();
	return unlinkat(dirfd(dir), CACHE_STAMP, 0) < 0 ? negative_errno() : 0;
}

int cache_entry_remove(const char *cache, const struct build_id *id)
{
	_cleanup_close_ int cache_fd = open(cache, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct link_name link = link_name(id);
	char target[PATH_MAX] = {}, *directory = target + strlen(LINK_TO_TOP);
	int r;

	if (cache_fd < 0 || readlinkat(cache_fd, link.text, target, sizeof(target) - 1) < 0)
		return negative_errno();
	if (!text_after(target, LINK_TO_TOP) || *directory == '/' || text_after(directory, "../") ||
	    strstr(directory, "/../"))
		return -EPERM;
	r = remove_files(cache_fd, directory);
	if (r < 0)
		return r;
	unlinkat(cache_fd, link.text, 0);
	prune(cache_fd, directory);
	*strrchr(link.text, '/') = '\0';
	prune(cache_fd, link.text);
	return 0;
}

bool cache_entry_has(int entry_fd, const char *name)
{
	struct stat st;

	return fstatat(entry_fd, name, &st, 0) == 0 && S_ISREG(st.st_mode);
}

const char *cache_entry_main_file(int entry_fd)
{
	for (size_t i = 0; i < CACHE_ENTRY_FILES; i++)
		if (cache_entry_has(entry_fd, cache_entry_files[i]))
			return cache_entry_files[i];
	return NULL;
}

uint64_t cache_entry_size_bytes(int entry_fd)
{
	_cleanup_(closedirp) DIR *dir = directory_open(entry_fd, ".");
	const struct dirent *file;
	uint64_t size = 0;
	struct stat st;

	while (dir && (file = readdir(dir)))
		if (!text_equal(file->d_name, "..") &&
		    fstatat(entry_fd, file->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			size += st.st_blocks * S_BLKSIZE /
				(S_ISREG(st.st_mode) ? MAX(st.st_nlink, 1) : 1);
	return size;
}

static int visit_links(int links_fd, const char *prefix, cache_visitor *visit, void *context)
{
	_cleanup_(closedirp) DIR *dir = directory_open(links_fd, prefix);
	const struct dirent *link;
	int r = 0;

	if (!dir)
		return errno == ENOENT || errno == ENOTDIR ? 0 : negative_errno();
	while (r >= 0 && (link = readdir(dir))) {
		_cleanup_close_ int fd = -1;
		char hex[2 * NAME_MAX + 2];
		struct build_id id;

		snprintf(hex, sizeof(hex), "%s%s", prefix, link->d_name);
		if (build_id_parse(hex, &id) < 0)
			continue;
		fd = openat(dirfd(dir), link->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd >= 0)
			r = visit(context, &id, fd);
	}
	return r;
}

int cache_visit(const char *cache, cache_visitor *visit, void *context)
{
	_cleanup_close_ int cache_fd = open(cache, O_PATH | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(closedirp) DIR *links = cache_fd < 0 ? NULL : directory_open(cache_fd, LINKS);
	const struct dirent *prefix;
	int r = 0;

	if (!links)
		return errno == ENOENT ? 0 : negative_errno();
	while (r >= 0 && (prefix = readdir(links)))
		if (prefix->d_name[0] != '.')
			r = visit_links(dirfd(links), prefix->d_name, visit, context);
	return r;
}
