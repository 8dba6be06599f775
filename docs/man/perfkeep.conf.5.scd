perfkeep.conf(5)

; SPDX-License-Identifier: LGPL-2.1-or-later

# NAME

perfkeep.conf - the sessions and limits of perfkeepd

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

# DROP-INS

The files in _conf.d_ are read after the main one, in the order of *ls -v*. A
later section amends an earlier one of the same name. *event*, *filter*, *count*,
*metric*, *cpu*, *pid*, *cgroup* and *trigger* add to what came before, and any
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

*perfkeep*(1), *perfkeepd*(8)
