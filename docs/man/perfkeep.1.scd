perfkeep(1)

; SPDX-License-Identifier: LGPL-2.1-or-later

# NAME

perfkeep - control the always-on profiler, and ask what it has recorded

# SYNOPSIS

*perfkeep* [*--socket* _PATH_] [*--state-dir* _DIR_] _COMMAND_ [_OPTION_...]

*perfkeep* *--help* | *--version*

# DESCRIPTION

*perfkeepd*(8) samples the host all the time, into a store of compressed
perf.data files called segments. Each of its recordings is a named session.
*perfkeep* controls the sessions, reads the store, and can record once without
the daemon. The daemon and the store are open to root and to members of the
group *perfkeep*.

Every command takes *--help*, which gives its options and examples.

# COMMANDS THAT RECORD

*record* [_RECORDING_] [*-o* _FILE_] [*-q*] [*--* _COMMAND_...]
	Record once, without the daemon: the command, or else the whole host until
	Ctrl-C. *-o*, *--output* names the file, by default _perf.data_. *-q*,
	*--quiet* prints only what goes wrong. Names are archived in _~/.debug_,
	where *perf*(1) looks for them.

*start* _NAME_ [_RECORDING_]
	Start a session, and return once it samples. It comes back after a restart
	or a reboot, until it is stopped or its *--duration* ends.

*stop* _NAME_
	End a session, and return once its data is sealed. The data stays.

*pause* _NAME_
	Stop sampling and seal the live segment. The pause is recorded as a gap.

*resume* _NAME_
	Go on sampling. A session that failed to start tries again at once.

*rotate* _NAME_
	Seal the live segment and start the next.

*snapshot* _NAME_ [*--last* _TIME_ | *--release*]
	Seal what the session has, or write out the rings of an *--overwrite*
	session, and pin the last _TIME_ (5min) against retention. *--release*
	releases all of the session's pins.

*reload*
	Have the daemon read *perfkeep.conf*(5) again. Only sessions that changed
	restart, and a bad file changes nothing.

# COMMANDS THAT INSPECT

*status* [_NAME_]
	Show the daemon's cost, anything needed that it lacks, each session's
	samples, losses and output, and each destination's backlog and last error.

*doctor*
	Show what the daemon can do on this host, with a remedy for each lack.
	Without a daemon, show what *record* can do for the caller. A finding is
	_ok_, _limited_ (the default recording works without it) or _missing_, which
	makes the exit status 1.

*segments* [_NAME_]
	List the stored segments, and the gaps with their causes.

*verify* [_NAME_]
	Read every segment and check it against its seal. Exits with 1 on damage.

*events* [*--cpu* _MODEL_] [*--models*] [*--metrics*] [_PATTERN_]
	List the events and metrics of this host, or those in another CPU's table.
	*--models* lists the CPUs that have tables, and *--metrics* only the
	metrics. Tracepoints are listed only with a _PATTERN_.

# COMMANDS THAT QUERY

These take a _SELECTION_. They read the _FILE_ operands, of which *-* is
standard input, or else the store. They need no daemon.

*top* [*--by* _KIND_] [*--sort* self|total] [*-n* _N_] [*-f*]
	List where the samples fell. _KIND_ is function, line, library, process,
	thread, comm, unit, container, cgroup, cpu, context or host. *-n*, *--limit* keeps
	the first _N_ rows, or all for 0. *-f*, *--follow* shows the last 30s anew
	every 2s.

*report* [*--* _PERF OPTIONS_]
	Run *perf-report*(1) on the selection, with its symbols.

*flamegraph* [*-o* _FILE_]
	Write a flame graph with a timeline, as one HTML page that works off line.

*diff* *--at* _TIME_ | _SELECTION_ *--vs* _SELECTION_ | _BEFORE_ _AFTER_
	Compare the two sides of a moment, two selections or two files, for each
	second that was recorded. *--flamegraph* or *-o* writes a differential flame
	graph. *--by*, *--sort* and *-n* are as for *top*.

*extract* *-o* _FILE_ [*--no-compress*]
	Write the selection as one perf.data file for each boot.

*convert* *--to* pprof|folded [*--values* samples|period] [*-o* _FILE_]
	Write the samples in another tool's format.

*bundle* *-o* _FILE_
	Pack the selection and its symbols into a tar archive, for *perf*(1) on
	another machine.

*counters* [*--by* socket|cpu|host] [*--total*] [*--csv*]
	Print what *--count* and *--metric* recorded, for each interval or in total.

# RECORDING

The long names are also the keys of a session in *perfkeep.conf*(5). By default
the whole host is sampled with _cpu-clock_ at 99 Hz, with whole stacks.

*-e*, *--event* _EVENTS_
	What to sample, as *perf-list*(1) writes events.

*--filter* _FILTER_
	A filter for the tracepoints of the *-e* before it.

*-F*, *--frequency* _HZ_
	Samples a second on each CPU.

*-c*, *--period* _N_
	Sample every _N_-th event instead. The CPU budget never alters it.

*-a*, *--all-cpus*
	The whole host, even while a command runs.

*-C*, *--cpu* _CPUS_
	Only these CPUs, such as 0-3,8.

*-p*, *--pid* _PIDS_
	Only these processes and what they start.

*-G*, *--cgroup* _CGROUPS_
	Only these cgroups and those below them.

*--unit* _UNIT_
	Only this systemd unit, across its restarts.

*-g*, *--stacks*
	Record call stacks, as is the default.

*--call-graph* auto|dwarf[,_SIZE_]|fp|none
	*dwarf* unwinds a copy of the stack as it is recorded, and needs no frame
	pointers. *fp* takes the kernel's walk of frame pointers. *auto* is *dwarf*
	for sampling by frequency, and *fp* for tracepoints, *-c* and *--overwrite*.

*-m*, *--mmap-pages* _SIZE_
	Each CPU's ring, in pages or as a size. By default it follows the rate.

*-z*, *--compression-level*[=_N_]
	0 for none, 1 (the default), or a zstd level up to 22.

*--rotate* _TIME_, *--rotate-size* _SIZE_
	Start a new segment this often, and at this size before compression.
	Sessions default to 60s and 128M. *--switch-output* also works.

*--duration* _TIME_
	Stop after this long.

*--count* _EVENTS_, *--metric* _NAMES_, *--interval* _TIME_
	Also count these events, and those that these metrics need, reading them
	this often (1s).

*--off-cpu*
	Also record where threads wait, as the event _offcpu-time_, weighted in
	nanoseconds. Time spent waiting for a CPU has the leaf _[runnable]_. It
	needs Linux 6.1 with BTF, and *CAP_BPF* and *CAP_PERFMON* or the daemon.

*--off-cpu-threshold* _TIME_, *--off-cpu-rate* _HZ_
	Waits shorter than this (1ms), and those beyond this many a second (1000),
	are sampled, with weights that keep the totals right.

*--overwrite*
	Keep samples in the kernel's rings, and write them only on a *snapshot*.

*--trigger* _PRESSURE_
	Take a snapshot of the session under pressure, such as "cpu some 200ms/2s".

*--keep-binaries*
	Archive whole binaries too, for *perf-annotate*(1).

*--io* auto|uring|aio
	How segments are written. *auto* uses io_uring unless that is denied.

# SELECTION

*--since* _TIME_, *--until* _TIME_
	Such as 10m, "10 min ago", 14:03, "yesterday 14:03", ISO 8601 or @epoch.

*--host* _PATTERN_
	Of these hosts. A _FILE_ may be a directory with the segments of several,
	such as a copy of the bucket that *perfkeep-exportd*(8) writes to.

*--session* _NAME_
	Needed if several sessions recorded that time and none is named _default_.

*--event* _NAME_
	Samples of this event.

*--wall*
	Time on the CPU and off it together, from a recording with *--off-cpu*.

*--pid* _PID_,...
	Of these processes.

*--comm* _PATTERN_
	Of threads or processes of this name.

*--unit* _PATTERN_
	Of this systemd unit or slice.

*--cgroup* _PATH_
	Of this cgroup and those below it.

*--context* task|softirq|hardirq|nmi|unknown
	Taken in this context.

# OTHER OPTIONS

*--json*
	Print JSON, from any command that lists or reports.

*--socket* _PATH_, *--state-dir* _DIR_
	The daemon's socket, and its store.

*--symbols* _DIR_
	Another build-id cache, or a folder of debug files, to search for names.

*--inline*, *--debuginfod*
	Add inlined functions and source lines from debug files. The second also
	fetches the files from *DEBUGINFOD_URLS*.

# ENVIRONMENT

*PERFKEEP_SOCKET*
	The control socket, in place of _/run/perfkeep/control_.

*PERFKEEP_STATE_DIR*
	The store, in place of _/var/lib/perfkeep_.

# EXIT STATUS

0 when done, 1 on failure, 2 for wrong usage. *record* exits as its command did.

# EXAMPLES

What ran during an incident, and what changed when it began:

```
perfkeep top --since 14:02 --until 14:05
perfkeep diff --at 14:02 --unit nginx
```

A closer look at one service for ten minutes:

```
perfkeep start web --unit nginx -F 499 --duration 10min
perfkeep flamegraph --session web -o web.html
```

# SEE ALSO

*perfkeepd*(8), *perfkeep.conf*(5), *perf*(1)
