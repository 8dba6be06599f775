perfkeepd(8)

; SPDX-License-Identifier: LGPL-2.1-or-later

# NAME

perfkeepd - record profiles of the host, all the time

# SYNOPSIS

*perfkeepd* [*--config* _FILE_] [*--socket* _PATH_] [*--state-dir* _DIR_]

*perfkeepd* *--check* [*--config* _FILE_]

# DESCRIPTION

*perfkeepd* runs the sessions of *perfkeep.conf*(5) and those that *perfkeep*(1)
starts. It writes each as a series of compressed perf.data files, archives the
names of the code that it samples, and removes the oldest files to keep within
its limits. It stays in the foreground. The units _perfkeep.service_ and
_perfkeep.socket_ run it under *systemd*(1).

# OPTIONS

*--config* _FILE_
	The configuration, which _conf.d/\*.conf_ beside it amend.

*--check*
	Check the configuration and its events, print what it comes to, and exit.

*--socket* _PATH_
	The control socket, unless systemd passes one. Overrides *PERFKEEP_SOCKET*.

*--state-dir* _DIR_
	The store, which two daemons cannot share. Overrides *PERFKEEP_STATE_DIR*.

*--help*, *--version*
	Print the options or the version, and exit.

# SIGNALS

*SIGHUP*
	Reload the configuration.

*SIGTERM*, *SIGINT*
	Seal every live segment and exit. The sessions return at the next start.

# PRIVILEGES

The service runs as the user *perfkeep*, with these capabilities. *perfkeep
doctor* and *perfkeep status* tell when one is missing.

*CAP_SYS_ADMIN*
	To open perf events where _kernel.perf_event_paranoid_ is above 2, as on
	Debian, to load the BPF programs of *--off-cpu*, and to name BPF programs
	that were loaded earlier. Only a child process, *pk-opener*, keeps it. At 2
	or lower, *CAP_PERFMON* serves for events, with *CAP_BPF* for *--off-cpu*,
	and there is then no child.

*CAP_SYS_PTRACE*
	To read the mappings of other users' processes, and the parts of their
	stacks that the kernel does not copy.

*CAP_DAC_READ_SEARCH*
	To read their programs and libraries, and the formats of tracepoints.

*CAP_CHECKPOINT_RESTORE*
	To read libraries that were deleted or replaced while in use.

*CAP_SYSLOG*
	To see the addresses in _/proc/kallsyms_, and those of BPF programs.

Members of the group *perfkeep* can record any process on the host, and can read
the kernel's addresses. Treat them as administrators.

# SUPERVISION

The daemon tells systemd that it is ready once each session samples or has
failed. It feeds the watchdog only while it answers its socket and drains every
session's rings; a slow disk stops neither. It exits with 1, to be restarted, if
*pk-opener* dies or the store's directory is removed.

Journal entries carry *PERFKEEP_SESSION*, *ERRNO* and *PERFKEEP_REMEDY* where
those apply.

# FILES

_/etc/perfkeep/perfkeep.conf_
	The configuration.

_/run/perfkeep/control_
	The control socket.

_/var/lib/perfkeep/sessions/NAME/_
	A session's segments. Their names sort by time.

_/var/lib/perfkeep/symbols/_
	The names, laid out for *perf --buildid-dir*.

# EXIT STATUS

0 after a signal to stop, 1 on failure, 2 for wrong usage.

# SEE ALSO

*perfkeep*(1), *perfkeep.conf*(5), *perfkeep-exportd*(8), *capabilities*(7)
