/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/resident.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

uint64_t resident_bytes(pid_t pid)
{
	char path[32], text[128], *resident;

	snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	if (file_read_value(AT_FDCWD, path, text, sizeof(text)) < 0)
		return 0;
	resident = strchr(text, ' ');
	return resident ? strtoull(resident, NULL, 10) * getpagesize() : 0;
}
