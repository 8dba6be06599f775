/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/bucket_layout.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/cache_layout.h"

#define DAY_FORMAT "%Y-%m-%d"
#define ESCAPE '~'
#define ESCAPED_BYTES 3

int bucket_host_make(const char *name, struct bucket_host *ret)
{
	struct bucket_host host = {};
	size_t length = 0;

	for (const char *c = name; *c; c++) {
		bool is_plain = isascii(*c) && (isalnum(*c) || (c > name && strchr("._-", *c)));

		if (length + (is_plain ? 1 : ESCAPED_BYTES) >= sizeof(host.text))
			return -EINVAL;
		if (is_plain)
			host.text[length++] = *c;
		else
			length += sprintf(host.text + length, "%c%02X", ESCAPE, (unsigned char)*c);
	}
	if (length == 0)
		return -EINVAL;
	*ret = host;
	return 0;
}

static void unescape_host(const char *text, char ret[static NAME_MAX + 1])
{
	size_t length = 0;

	while (*text && length < NAME_MAX) {
		bool is_escape = text[0] == ESCAPE && isxdigit((unsigned char)text[1]) &&
				 isxdigit((unsigned char)text[2]);

		ret[length++] =
			(char)(is_escape ? strtol((char[]){ text[1], text[2], '\0' }, NULL, 16) :
					   *text);
		text += is_escape ? ESCAPED_BYTES : 1;
	}
	ret[length] = '\0';
}

struct bucket_key bucket_segment_key(const struct bucket_host *host, const char *session,
				     const struct segment_name *name)
{
	time_t seconds = name->start_ns / NS_PER_SEC;
	struct bucket_key key;
	char day[16];
	struct tm tm;

	strftime(day, sizeof(day), DAY_FORMAT, gmtime_r(&seconds, &tm));
	snprintf(key.text, sizeof(key.text), BUCKET_SEGMENTS "/%s/%s/%s/%s", host->text, day,
		 session, name->text);
	return key;
}

struct bucket_key bucket_symbols_key(const struct bucket_host *host, const struct build_id *id,
				     const char *file)
{
	char path[PATH_MAX] = "";
	struct bucket_key key;

	cache_entry_path("", id, file, path);
	snprintf(key.text, sizeof(key.text), STORE_SYMBOLS "/%s%.100s", host->text, path);
	return key;
}

/* Shortens the path by its last part, and gives that. */
static const char *take_last_part(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash)
		return "";
	*slash = '\0';
	return slash + 1;
}

static bool is_day(const char *text)
{
	const char *end = strptime(text, DAY_FORMAT, &(struct tm){});

	return end && !*end;
}

int segment_place_find(const char *path, struct segment_place *ret)
{
	char rest[PATH_MAX - sizeof(STORE_SYMBOLS) - sizeof(struct bucket_host) - 1];
	const char *parent, *host;

	if (snprintf(rest, sizeof(rest), "%s", path) >= (int)sizeof(rest) ||
	    segment_name_parse(take_last_part(rest), &ret->name) < 0)
		return -EINVAL;
	snprintf(ret->session, sizeof(ret->session), "%s", take_last_part(rest));
	snprintf(ret->origin, sizeof(ret->origin), "%s/", rest);
	ret->host[0] = ret->symbols[0] = '\0';

	parent = take_last_part(rest);
	if (text_equal(parent, STORE_SESSIONS))
		snprintf(ret->symbols, sizeof(ret->symbols), "%s/" STORE_SYMBOLS, rest);
	if (!is_day(parent))
		return 0;
	snprintf(ret->origin, sizeof(ret->origin), "%s/", rest);
	host = take_last_part(rest);
	if (text_equal(take_last_part(rest), BUCKET_SEGMENTS)) {
		unescape_host(host, ret->host);
		snprintf(ret->origin, sizeof(ret->origin), "%s", host);
		snprintf(ret->symbols, sizeof(ret->symbols), "%s/" STORE_SYMBOLS "/%.255s", rest,
			 host);
	}
	return 0;
}

bool bucket_copy_is_at(const char *directory)
{
	_cleanup_close_ int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && faccessat(fd, BUCKET_SEGMENTS, F_OK, 0) == 0 &&
	       faccessat(fd, STORE_SESSIONS, F_OK, 0) < 0;
}
