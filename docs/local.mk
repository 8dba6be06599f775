# SPDX-License-Identifier: LGPL-2.1-or-later
EXTRA_DIST += docs
dist_pkgdata_DATA = prometheus/alerts.yml

if WITH_SCDOC
nodist_man_MANS = \
	docs/man/perfkeep.1 \
	docs/man/perfkeep-exportd.8 \
	docs/man/perfkeep.conf.5 \
	docs/man/perfkeepd.8
CLEANFILES += $(nodist_man_MANS)

$(nodist_man_MANS): %: %.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.new && mv $@.new $@
endif
