perfkeep.conf(5)

; SPDX-License-Identifier: LGPL-2.1-or-later

# NAME

perfkeep.conf - perfkeep's sessions, limits and destinations

# SYNOPSIS

_/etc/perfkeep/perfkeep.conf_++
_/etc/perfkeep/conf.d/\*.conf_

# DESCRIPTION

The files hold _KEY_ = _VALUE_ lines under section headers. Comments start with
*#* or *;*. Letter case in keys does not matter, and quotes around a value are
dropped. Sizes such as 64K and 1.5 GiB are powers of 1024. Times are written as
500ms, 5min, 1h 30m or 7 days.

*perfkeepd --check* checks the files, and *perfkeep reload* applies them. A reload
restarts only the sessions that changed. A bad file changes nothing, and is
refused with its line.

# THE [daemon] SECTION

Each key also takes *off*.

*max-size* = 2 GiB
	The store's size, symbols included.

*max-age* = 7 days
	The age at which a segment is removed. The unit is required.

*min-free* = 256 MiB
	Free space to leave on the store's file system.

*max-pinned* = 512 MiB
	Room for what snapshots pin.

*cpu-budget* = 1%
	The daemon's share of all the host's CPUs. Past it, frequencies are lowered
	until the load passes. The sign is required.

# A [session NAME] SECTION

A name has up to 64 letters, digits and the characters "\_.-", and starts with
neither a dot nor a dash. A section without keys records the whole host.

*enabled* = yes
	*no* switches the session off.

The other keys are the long options under RECORDING in *perfkeep*(1), and take
the same values. A switch takes *yes* or *no*.

What to record
	*event*, *filter*, *frequency*, *period*, *count*, *metric*, *interval*

Where
	*all-cpus*, *cpu*, *pid*, *cgroup*, *unit*

Stacks and names
	*stacks*, *call-graph*, *keep-binaries*

Output
	*mmap-pages*, *compression-level*, *rotate*, *rotate-size*, *duration*, *io*

Waiting
	*off-cpu*, *off-cpu-threshold*, *off-cpu-rate*

Flight recorder
	*overwrite*, *trigger*

# AN [export NAME] SECTION

A destination for *perfkeep-exportd*(8), named as a session is. This section and
the next are checked by *perfkeep-exportd --check*, and applied by *systemctl
reload perfkeep-export*.

*type*, *url*
	*otlp*, *pyroscope* or *s3*; and the receiver's base URL, or the bucket's.

*enabled* = yes
	*no* stops sending and keeps the cursor.

*sessions* = all
	Or names and patterns, with blanks between them.

*backfill*
	How far back a new destination starts: a time, or *all*. The default is 59min
	for *pyroscope*, and otherwise *all*.

*host*
	The name that the data goes under. The default is the host's.

*timeout* = 30s
	For one attempt, plus a second for each 32 KiB of its body.

*min-backoff* = 1s, *max-backoff* = 2min
	The first and the longest pause after a failure.

A key that ends in -file takes a full path, or the name of a systemd credential.

*ca-file*, *cert-file*, *key-file*
	The certificates to trust in place of the system's; a client certificate; and
	its key.

*tls-verify* = yes
	*no* accepts any certificate.

*proxy*, *proxy-user*, *proxy-password-file*
	A proxy's URL or *none*, and the login there.

*header*, *headers-file*
	A header as "Name: value"; and a file of secret ones, one to a line.

## For otlp and pyroscope

*token-file*
	A bearer token.

*user*, *password-file*
	Basic authentication.

*tenant*
	The value of X-Scope-OrgID.

*label*
	_NAME_=_VALUE_ for every profile, on up to 16 lines.

*event* = all
	Or only _cpu-clock_, _offcpu-time_, or _wall-time_: those two as one profile.

*max-request* = 2 MiB
	The most that a request holds before compression.

## For s3

*region* = us-east-1
	The region that requests are signed for.

*access-key*, *access-key-file*, *secret-key-file*, *session-token-file*
	The key's id, in place or from a file; its secret; and the token of a
	temporary key.

# THE [metrics] SECTION

*listen* = 127.0.0.1:9746
	Where *perfkeep-exportd* serves /metrics, or *off*.

# DROP-INS

The files in _conf.d_ are read after the main one, in the order of *ls -v*. A
later section amends an earlier one of the same name. *event*, *filter*, *count*,
*metric*, *cpu*, *pid*, *cgroup*, *trigger*, *label* and *header* add to what came before, and any
other key replaces it. A key with an empty value goes back to its default.

# EXAMPLE

```
[daemon]
max-size = 10 GiB

[session default]
trigger = cpu some 200ms/2s

[session web]
unit = nginx
frequency = 499
```

# SEE ALSO

*perfkeep*(1), *perfkeepd*(8), *perfkeep-exportd*(8)
