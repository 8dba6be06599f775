# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/symbols/elf_file.c \
	lib/symbols/elf_file.h \
	lib/symbols/elf_notes.c \
	lib/symbols/elf_notes.h \
	lib/symbols/elf_relocations.c \
	lib/symbols/elf_relocations.h \
	lib/symbols/file_window.c \
	lib/symbols/file_window.h \
	lib/symbols/go_table.c \
	lib/symbols/go_table.h \
	lib/symbols/symbol_table.h
