# SPDX-License-Identifier: LGPL-2.1-or-later
sbin_PROGRAMS += perfkeep-exportd
perfkeep_exportd_LDADD = $(LDADD) $(HTTP_LIBS)
perfkeep_exportd_SOURCES = \
	$(daemon_common_sources) \
	daemon/exporter/backoff.c \
	daemon/exporter/backoff.h \
	daemon/exporter/batch.c \
	daemon/exporter/batch.h \
	daemon/exporter/courier.c \
	daemon/exporter/courier.h \
	daemon/exporter/destination.c \
	daemon/exporter/destination.h \
	daemon/exporter/excerpt.c \
	daemon/exporter/excerpt.h \
	daemon/exporter/exporter.c \
	daemon/exporter/exporter.h \
	daemon/exporter/exposition.c \
	daemon/exporter/exposition.h \
	daemon/exporter/http.c \
	daemon/exporter/http.h \
	daemon/exporter/http_syntax.c \
	daemon/exporter/http_syntax.h \
	daemon/exporter/keys.c \
	daemon/exporter/keys.h \
	daemon/exporter/labels.c \
	daemon/exporter/labels.h \
	daemon/exporter/main.c \
	daemon/exporter/metrics.c \
	daemon/exporter/metrics.h \
	daemon/exporter/metrics_counters.c \
	daemon/exporter/metrics_counters.h \
	daemon/exporter/metrics_server.c \
	daemon/exporter/metrics_server.h \
	daemon/exporter/name_cache.c \
	daemon/exporter/name_cache.h \
	daemon/exporter/origin.c \
	daemon/exporter/origin.h \
	daemon/exporter/otlp.c \
	daemon/exporter/otlp.h \
	daemon/exporter/otlp_dictionary.c \
	daemon/exporter/otlp_dictionary.h \
	daemon/exporter/profile_sender.c \
	daemon/exporter/profile_sender.h \
	daemon/exporter/pyroscope.c \
	daemon/exporter/pyroscope.h \
	daemon/exporter/roster.c \
	daemon/exporter/roster.h \
	daemon/exporter/s3.c \
	daemon/exporter/s3.h \
	daemon/exporter/s3_bucket.c \
	daemon/exporter/s3_bucket.h \
	daemon/exporter/s3_symbols.c \
	daemon/exporter/s3_symbols.h \
	daemon/exporter/sample_source.c \
	daemon/exporter/sample_source.h \
	daemon/exporter/secret.c \
	daemon/exporter/secret.h \
	daemon/exporter/section.c \
	daemon/exporter/section.h \
	daemon/exporter/settings.c \
	daemon/exporter/settings.h \
	daemon/exporter/store_watch.c \
	daemon/exporter/store_watch.h \
	daemon/exporter/verdict.c \
	daemon/exporter/verdict.h

exporter_protos = daemon/exporter/otlp.proto daemon/exporter/pyroscope.proto
exporter_generated = $(exporter_protos:.proto=.pb-c.c) $(exporter_protos:.proto=.pb-c.h)

nodist_perfkeep_exportd_SOURCES = daemon/exporter/otlp.pb-c.c daemon/exporter/pyroscope.pb-c.c
BUILT_SOURCES += $(exporter_generated)
CLEANFILES += $(exporter_generated)
EXTRA_DIST += $(exporter_protos)

daemon/exporter/otlp.$(OBJEXT) daemon/exporter/otlp_dictionary.$(OBJEXT) \
	daemon/exporter/pyroscope.$(OBJEXT): $(exporter_generated)
