# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/profile/binary.c \
	lib/profile/binary.h \
	lib/profile/bundle.c \
	lib/profile/bundle.h \
	lib/profile/cgroup_path.c \
	lib/profile/cgroup_path.h \
	lib/profile/context.c \
	lib/profile/context.h \
	lib/profile/counter_series.c \
	lib/profile/counter_series.h \
	lib/profile/coverage.c \
	lib/profile/coverage.h \
	lib/profile/debuginfod.c \
	lib/profile/debuginfod.h \
	lib/profile/demangle.c \
	lib/profile/demangle.h \
	lib/profile/extract.c \
	lib/profile/extract.h \
	lib/profile/extract_plan.c \
	lib/profile/extract_plan.h \
	lib/profile/flame_page.c \
	lib/profile/flame_page.h \
	lib/profile/flame_tree.c \
	lib/profile/flame_tree.h \
	lib/profile/folded.c \
	lib/profile/folded.h \
	lib/profile/frame_table.c \
	lib/profile/frame_table.h \
	lib/profile/interner.c \
	lib/profile/interner.h \
	lib/profile/jit_map.c \
	lib/profile/jit_map.h \
	lib/profile/memory_map.c \
	lib/profile/memory_map.h \
	lib/profile/pprof.c \
	lib/profile/pprof.h \
	lib/profile/profile.c \
	lib/profile/profile.h \
	lib/profile/ranking.c \
	lib/profile/ranking.h \
	lib/profile/recorded_host.c \
	lib/profile/recorded_host.h \
	lib/profile/samples.c \
	lib/profile/samples.h \
	lib/profile/scan.c \
	lib/profile/scan.h \
	lib/profile/selection.h \
	lib/profile/source_lines.c \
	lib/profile/source_lines.h \
	lib/profile/source_list.c \
	lib/profile/source_list.h \
	lib/profile/source_tree.c \
	lib/profile/source_tree.h \
	lib/profile/stack_namer.c \
	lib/profile/stack_namer.h \
	lib/profile/symbol_homes.c \
	lib/profile/symbol_homes.h \
	lib/profile/wall_time.c \
	lib/profile/wall_time.h

flame_page_files = \
	lib/profile/page/flame.css \
	lib/profile/page/flame.html \
	lib/profile/page/flame.js
profile_generated = $(flame_page_files:=.inc) lib/profile/pprof.pb-c.c lib/profile/pprof.pb-c.h

nodist_libperfkeep_a_SOURCES += lib/profile/pprof.pb-c.c
BUILT_SOURCES += $(profile_generated)
CLEANFILES += $(profile_generated)
EXTRA_DIST += $(flame_page_files) lib/profile/page/.eslintrc.json lib/profile/pprof.proto

lib/profile/flame_page.$(OBJEXT) lib/profile/pprof.$(OBJEXT): $(profile_generated)

lib/profile/page/%.inc: lib/profile/page/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $<
