perfkeep-exportd(8)

; SPDX-License-Identifier: LGPL-2.1-or-later

# NAME

perfkeep-exportd - send perfkeep's store to a fleet's systems

# SYNOPSIS

*perfkeep-exportd* [*--config* _FILE_] [*--state-dir* _DIR_]

*perfkeep-exportd* *--check* [*--config* _FILE_]

# DESCRIPTION

*perfkeep-exportd* sends each segment that *perfkeepd*(8) seals to the
destinations of *perfkeep.conf*(5): as named profiles over OTLP or to Pyroscope,
or as it is to S3. It also serves metrics to Prometheus. Until a destination is
configured it sends nothing. It stays in the foreground. The unit
_perfkeep-export.service_ runs it under *systemd*(1), without privileges.

Each destination has a cursor on the disk. An outage or a restart loses nothing
that the store still holds, and repeats at most one request. *perfkeep status*
shows each destination's backlog and last error.

# OPTIONS

*--config* _FILE_
	The configuration, which _conf.d/\*.conf_ beside it amend.

*--check*
	Check the configuration, print what it comes to, and exit. This contacts no
	destination and reads no secret.

*--state-dir* _DIR_
	The store. The default is $PERFKEEP_STATE_DIR, or else _/var/lib/perfkeep_.

*--version*
	Print the version and exit.

# SIGNALS

*SIGHUP*
	Read the configuration again. A bad file changes nothing.

*SIGTERM*, *SIGINT*
	Stop. A request in flight gets two seconds to finish.

# ENVIRONMENT

*CREDENTIALS_DIRECTORY*
	Where files that the configuration names without a full path are found.
	*LoadCredential=* sets it; see *systemd.exec*(5).

*http_proxy*, *https_proxy*, *all_proxy*, *no_proxy*
	As for *curl*(1), unless a destination has a *proxy* key.

# FILES

_/var/lib/perfkeep/export/NAME.json_
	A destination's cursors, counts and last error. Remove _NAME.\*_ while the
	daemon is stopped to have the destination start as a new one.

# EXIT STATUS

0 after a signal to stop, 1 on failure, 2 for wrong usage.

# SEE ALSO

*perfkeep*(1), *perfkeep.conf*(5), *perfkeepd*(8)
