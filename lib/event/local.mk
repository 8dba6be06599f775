# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/event/catalog.c \
	lib/event/catalog.h \
	lib/event/counter_plan.c \
	lib/event/counter_plan.h \
	lib/event/event.c \
	lib/event/event.h \
	lib/event/formula.c \
	lib/event/formula.h \
	lib/event/generic.c \
	lib/event/generic.h \
	lib/event/host.c \
	lib/event/host.h \
	lib/event/host_load.c \
	lib/event/host_load.h \
	lib/event/metric.c \
	lib/event/metric.h \
	lib/event/modifiers.c \
	lib/event/modifiers.h \
	lib/event/nearest.c \
	lib/event/nearest.h \
	lib/event/parse.c \
	lib/event/pfm.c \
	lib/event/pfm.h \
	lib/event/placement.c \
	lib/event/placement.h \
	lib/event/pmu.c \
	lib/event/pmu.h \
	lib/event/resolve.c \
	lib/event/resolve.h \
	lib/event/sockets.c \
	lib/event/sockets.h \
	lib/event/table.c \
	lib/event/table.h \
	lib/event/table_entry.c \
	lib/event/table_entry.h \
	lib/event/table_files.c \
	lib/event/table_files.h \
	lib/event/terms.c \
	lib/event/terms.h \
	lib/event/tracepoint.c \
	lib/event/tracepoint.h

# A later table overrides the metrics of an earlier one.
event_tables = \
	$(srcdir)/lib/event/tables/common.json \
	$(srcdir)/lib/event/tables/thunderx2.json \
	$(srcdir)/lib/event/tables/ultrasparc.json \
	$(srcdir)/lib/event/tables/zhaoxin.json

lib/event/builtin_tables.c: $(srcdir)/lib/event/embed_tables.awk $(event_tables)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@.tmp && mv $@.tmp $@

nodist_libperfkeep_a_SOURCES = lib/event/builtin_tables.c
CLEANFILES += lib/event/builtin_tables.c
EXTRA_DIST += lib/event/embed_tables.awk $(event_tables)
