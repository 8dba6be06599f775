# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/unwind/architecture.c \
	lib/unwind/architecture.h \
	lib/unwind/arm64.c \
	lib/unwind/bare_code.c \
	lib/unwind/bare_code.h \
	lib/unwind/cfi_file.c \
	lib/unwind/cfi_file.h \
	lib/unwind/cfi_row.c \
	lib/unwind/cfi_row.h \
	lib/unwind/cfi_section.c \
	lib/unwind/cfi_section.h \
	lib/unwind/code_layout.h \
	lib/unwind/code_scan.c \
	lib/unwind/code_scan.h \
	lib/unwind/code_sweep.c \
	lib/unwind/code_sweep.h \
	lib/unwind/dwarf_expression.c \
	lib/unwind/dwarf_expression.h \
	lib/unwind/frame_rule.h \
	lib/unwind/frame_step.c \
	lib/unwind/frame_step.h \
	lib/unwind/go_frames.c \
	lib/unwind/go_frames.h \
	lib/unwind/leb128.h \
	lib/unwind/narrow_walk.c \
	lib/unwind/narrow_walk.h \
	lib/unwind/range_index.c \
	lib/unwind/range_index.h \
	lib/unwind/stack_trail.h \
	lib/unwind/table_search.h \
	lib/unwind/thread_state.h \
	lib/unwind/unwind_table.c \
	lib/unwind/unwind_table.h \
	lib/unwind/unwinder.c \
	lib/unwind/unwinder.h \
	lib/unwind/x86_64.c
