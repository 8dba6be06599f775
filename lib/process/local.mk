# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/process/address_space.c \
	lib/process/address_space.h \
	lib/process/binary_cache.c \
	lib/process/binary_cache.h \
	lib/process/cgroup_table.c \
	lib/process/cgroup_table.h \
	lib/process/file_locator.c \
	lib/process/file_locator.h \
	lib/process/jit_names.c \
	lib/process/jit_names.h \
	lib/process/jit_process.c \
	lib/process/jit_process.h \
	lib/process/jit_state.h \
	lib/process/jit_statistics.h \
	lib/process/kernel_map.c \
	lib/process/kernel_map.h \
	lib/process/mapped_file.c \
	lib/process/mapped_file.h \
	lib/process/proc_scan.c \
	lib/process/proc_scan.h \
	lib/process/process_table.c \
	lib/process/process_table.h \
	lib/process/stack_memory.c \
	lib/process/stack_memory.h
