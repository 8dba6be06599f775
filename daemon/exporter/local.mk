# SPDX-License-Identifier: LGPL-2.1-or-later
sbin_PROGRAMS += perfkeep-exportd
perfkeep_exportd_LDADD = $(LDADD) $(HTTP_LIBS)
perfkeep_exportd_SOURCES = \
	$(daemon_common_sources) \
	daemon/exporter/backoff.c \
	daemon/exporter/backoff.h \
	daemon/exporter/courier.c \
	daemon/exporter/courier.h \
	daemon/exporter/destination.c \
	daemon/exporter/destination.h \
	daemon/exporter/exporter.c \
	daemon/exporter/exporter.h \
	daemon/exporter/http.c \
	daemon/exporter/http.h \
	daemon/exporter/http_syntax.c \
	daemon/exporter/keys.c \
	daemon/exporter/keys.h \
	daemon/exporter/labels.c \
	daemon/exporter/labels.h \
	daemon/exporter/main.c \
	daemon/exporter/roster.c \
	daemon/exporter/roster.h \
	daemon/exporter/secret.c \
	daemon/exporter/secret.h \
	daemon/exporter/settings.c \
	daemon/exporter/settings.h \
	daemon/exporter/store_watch.c \
	daemon/exporter/store_watch.h \
	daemon/exporter/verdict.c \
	daemon/exporter/verdict.h
