/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/macros.h"

#define STAT_START_FIELD 22

int boot_id_read(char ret[static BOOT_ID_SIZE])
{
	int r = file_read_value(AT_FDCWD, "/proc/sys/kernel/random/boot_id", ret, BOOT_ID_SIZE);

	return MIN(r, 0);
}

int process_start_read(int dir_fd, const char *stat_path, uint64_t *ret_ticks)
{
	char text[2048];
	const char *field;
	int r = file_read_value(dir_fd, stat_path, text, sizeof(text));

	if (r < 0)
		return r;
	field = strrchr(text, ')'); /* ends the second field, which may hold anything */
	for (int i = 2; field && i < STAT_START_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -EBADMSG;
	*ret_ticks = strtoull(field, NULL, 10);
	return 0;
}
