# SPDX-License-Identifier: LGPL-2.1-or-later
# systemd searches these under both /usr and /usr/local.
unitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
tmpfilesdir = $(prefix)/lib/tmpfiles.d

dist_unit_DATA = systemd/perfkeep.socket
nodist_unit_DATA = systemd/perfkeep.service systemd/perfkeep-export.service
dist_sysusers_DATA = systemd/sysusers.d/perfkeep.conf
dist_tmpfiles_DATA = systemd/tmpfiles.d/perfkeep.conf

EXTRA_DIST += $(nodist_unit_DATA:=.in) systemd/perfkeep.conf debian
CLEANFILES += $(nodist_unit_DATA)

systemd/%.service: systemd/%.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@bindir[@]|$(bindir)|g' \
		-e 's|@sbindir[@]|$(sbindir)|g' -e 's|@sysconfdir[@]|$(sysconfdir)|g' $< >$@

# An operator's configuration is neither overwritten nor removed.
installed_configuration = $(DESTDIR)$(sysconfdir)/perfkeep/perfkeep.conf

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/perfkeep/conf.d'
	test -e '$(installed_configuration)' || \
		$(INSTALL_DATA) $(srcdir)/systemd/perfkeep.conf '$(installed_configuration)'

uninstall-local:
	! cmp -s $(srcdir)/systemd/perfkeep.conf '$(installed_configuration)' || \
		rm '$(installed_configuration)'
