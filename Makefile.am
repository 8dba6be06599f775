# SPDX-License-Identifier: LGPL-2.1-or-later
# One non-recursive build. Each folder's local.mk adds to the lists below.

AM_CPPFLAGS = -include config.h -I$(srcdir)/lib -I$(srcdir)/daemon/common $(DEPS_CFLAGS) \
	$(HTTP_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wvla -Wmissing-prototypes \
	-Wstrict-prototypes -Wformat=2 $(WERROR)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr
LDADD = libperfkeep.a $(DEPS_LIBS) -lm -lrt

bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES = libperfkeep.a
libperfkeep_a_SOURCES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = .ci .clang-format .clang-tidy scripts

include lib/base/local.mk
include lib/event/local.mk
include lib/capture/local.mk
include lib/symbols/local.mk
include lib/unwind/local.mk
include lib/perfdata/local.mk
include lib/store/local.mk
include lib/process/local.mk
include lib/record/local.mk
include lib/profile/local.mk
include lib/control/local.mk
include lib/export/local.mk
include client/local.mk
include daemon/common/local.mk
include daemon/recorder/local.mk
include daemon/exporter/local.mk
include systemd/local.mk
include docs/local.mk
include tests/local.mk
include tests/fuzz/local.mk

# scripts/lint gives clang-tidy the same flags as the compiler gets.
print-flags: $(BUILT_SOURCES)
	@echo -I$(abs_builddir) $(AM_CPPFLAGS) $(AM_CFLAGS) $(CMOCKA_CFLAGS)
.PHONY: print-flags
