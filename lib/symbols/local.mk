# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/symbols/debug_file.c \
	lib/symbols/debug_file.h \
	lib/symbols/elf_file.c \
	lib/symbols/elf_file.h \
	lib/symbols/elf_names.c \
	lib/symbols/elf_names.h \
	lib/symbols/elf_notes.c \
	lib/symbols/elf_notes.h \
	lib/symbols/elf_relocations.c \
	lib/symbols/elf_relocations.h \
	lib/symbols/file_window.c \
	lib/symbols/file_window.h \
	lib/symbols/fingerprint.c \
	lib/symbols/fingerprint.h \
	lib/symbols/go_table.c \
	lib/symbols/go_table.h \
	lib/symbols/jit_catalog.c \
	lib/symbols/jit_catalog.h \
	lib/symbols/jit_index.c \
	lib/symbols/jit_index.h \
	lib/symbols/kallsyms.c \
	lib/symbols/kallsyms.h \
	lib/symbols/mini_debug.c \
	lib/symbols/mini_debug.h \
	lib/symbols/perf_map.c \
	lib/symbols/perf_map.h \
	lib/symbols/plt_stubs.c \
	lib/symbols/plt_stubs.h \
	lib/symbols/symbol_file.c \
	lib/symbols/symbol_file.h \
	lib/symbols/symbol_table.c \
	lib/symbols/symbol_table.h
