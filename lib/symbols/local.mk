# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/symbols/elf_notes.c \
	lib/symbols/elf_notes.h \
	lib/symbols/symbol_table.h
