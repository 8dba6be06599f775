/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/quantity.h"
#include "base/text.h"
#include "capture/perf_opener.h"
#include "child.h"
#include "commands.h"
#include "record/recording.h"
#include "recording_arguments.h"

#define PROGRESS_INTERVAL_MS 500

struct run {
	struct recording_arguments arguments;
	const char *output;
	char **command; /* or NULL */
	bool quiet;

	char directory[PATH_MAX], symbols[PATH_MAX];
	struct child child;
	int child_status; /* -1 until it has exited */
	int signal_fd, notify_fd;
	unsigned n_interruptions;
	struct recording *recording;
};

static void run_done(struct run *run)
{
	recording_free(run->recording);
	child_done(&run->child);
	closep(&run->signal_fd);
	closep(&run->notify_fd);
	recording_arguments_done(&run->arguments);
}

static int print_help(void)
{
	puts("Usage: perfkeep record [RECORDING] [-o FILE] [-- COMMAND...]\n"
	     "Record once, without the daemon: the command, or with none the whole host until Ctrl-C.\n"
	     "The exit status is the command's.\n"
	     "\n"
	     "  -o, --output FILE            (default: perf.data; with --rotate, FILE.TIME)\n"
	     "  -q, --quiet                  print only what goes wrong\n");
	recording_arguments_print_help();
	puts("\nExamples:\n"
	     "  perfkeep record -F 999 -- make && perf report\n"
	     "  perfkeep record -p 1234 --duration 30s -o server.data");
	return EXIT_SUCCESS;
}

/* Returns an exit status, or -1 to go on. */
static int parse_arguments(struct run *run, int argc, char **argv)
{
	static const struct option own[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "output", required_argument, NULL, 'o' },
		{ "quiet", no_argument, NULL, 'q' },
		{},
	};
	struct error err;

	recording_arguments_init(&run->arguments, "+:ho:q", own);
	for (int c; (c = recording_arguments_next(&run->arguments, argc, argv, &err)) != -1;) {
		switch (c) {
		case 'h':
			return print_help();
		case 'o':
			run->output = optarg;
			break;
		case 'q':
			run->quiet = true;
			break;
		case '!':
			return command_misused(argv[0], &err);
		default:
			return command_bad_option(c, argv);
		}
	}
	if (run->arguments.options.n_triggers > 0)
		return command_refuse(argv[0], "--trigger is for sessions: use \"perfkeep start\"");
	run->command = optind < argc ? argv + optind : NULL;
	return -1;
}

/* The file takes its place by rename, which must not put it in the place of /dev/null. */
static int choose_destination(struct run *run, struct segment_destination *ret, struct error *err)
{
	const char *slash = strrchr(run->output, '/'), *name = slash ? slash + 1 : run->output;
	struct stat status;

	if (!*name || text_equal(run->output, "-") ||
	    (stat(run->output, &status) == 0 && !S_ISREG(status.st_mode)))
		return error_say(err, -EINVAL,
				 "the output must be a regular file, and \"%s\" is not",
				 run->output);
	if (strlen(name) > NAME_MAX || strlen(run->output) >= PATH_MAX)
		return error_set(err, -ENAMETOOLONG, "cannot write to %.100s", run->output);
	snprintf(run->directory, sizeof(run->directory), "%.*s",
		 slash ? (int)MAX(slash - run->output, 1) : 1, slash ? run->output : ".");
	*ret = (struct segment_destination){
		.naming = run->arguments.options.rotates ? SEGMENT_NAMING_STAMPED :
							   SEGMENT_NAMING_FILE,
		.directory = run->directory,
		.name = name,
	};
	if (faccessat(AT_FDCWD, run->directory, W_OK | X_OK, AT_EACCESS) < 0)
		return error_errno(err, "cannot write to %s", run->directory);
	return 0;
}

static int catch_signals(struct run *run, struct error *err)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGUSR2 };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	run->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	run->notify_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return run->signal_fd < 0 || run->notify_fd < 0 ?
		       error_errno(err, "cannot watch for signals") :
		       0;
}

static int start(struct run *run, struct error *err)
{
	struct recording_setup setup = {
		.options = &run->arguments.options,
		.opener = &perf_opener_direct,
		.symbols_directory = run->symbols,
		.archive_kind = SYMBOL_ARCHIVE_PERF_CACHE,
	};
	struct recording_status status;
	int r = choose_destination(run, &setup.destination, err);

	if (r == 0 && run->command)
		r = child_fork(&run->child, run->command, err);
	if (r == 0)
		r = catch_signals(run, err);
	if (r < 0)
		return r;

	/* Where a plain "perf report" looks. */
	snprintf(run->symbols, sizeof(run->symbols), "%s/.debug", getenv("HOME") ?: ".");
	setup.command_pid = run->child.pid;
	setup.notify_fd = run->notify_fd;
	recording_prepare_process();
	r = recording_start(&setup, &run->recording, err);
	if (r < 0)
		return r;

	recording_status(run->recording, &status);
	for (size_t i = 0; i < status.plan->n_notes && !run->quiet; i++)
		command_warn("%s", status.plan->notes[i]);
	return 0;
}

static void take_signal(struct run *run, const struct signalfd_siginfo *info)
{
	struct error err;

	if (info->ssi_signo == SIGCHLD) {
		run->child_status = MAX(run->child_status, child_reap(&run->child));
	} else if (info->ssi_signo == SIGUSR2) {
		if (run->arguments.options.rotates &&
		    recording_request(run->recording, RECORDING_ROTATE, &err) < 0)
			command_fail(&err);
	} else {
		run->n_interruptions++;
		/* What a terminal sends has reached the command already. */
		if (run->child.pid && info->ssi_code != SI_KERNEL)
			kill(run->child.pid, (int)info->ssi_signo);
	}
}

static void wait_for_news(struct run *run, int timeout_ms)
{
	struct pollfd polled[] = { { run->signal_fd, POLLIN, 0 }, { run->notify_fd, POLLIN, 0 } };
	struct signalfd_siginfo info;
	eventfd_t ignored;

	poll(polled, ARRAY_SIZE(polled), timeout_ms);
	eventfd_read(run->notify_fd, &ignored);
	while (read(run->signal_fd, &info, sizeof(info)) == sizeof(info))
		take_signal(run, &info);
}

/* An interrupted command is recorded to its end, unless it takes a second interruption. */
static bool should_go_on(const struct run *run)
{
	return run->command ? run->child.pid && run->n_interruptions < 2 :
			      run->n_interruptions == 0;
}

static void follow(struct run *run)
{
	bool shows_progress = !run->quiet && isatty(STDERR_FILENO);
	struct recording_status status;

	do {
		wait_for_news(run, shows_progress ? PROGRESS_INTERVAL_MS : -1);
		recording_status(run->recording, &status);
		if (shows_progress)
			fprintf(stderr,
				"\r\033[Kperfkeep: recording, %" PRIu64 " samples, %" PRIu64
				" lost, %s\r",
				status.tally.samples, status.tally.lost,
				format_size(status.disk.written_bytes).text);
	} while (should_go_on(run) && status.state != RECORDING_ENDED);
	if (shows_progress)
		fputs("\033[K", stderr);
}

static void print_summary(const struct run *run)
{
	struct recording_status status;
	const struct tally *tally = &status.tally;

	recording_status(run->recording, &status);
	if (!run->quiet || tally->lost)
		command_warn("%" PRIu64 " samples, %" PRIu64 " lost; %s in %s%s", tally->samples,
			     tally->lost, format_size(status.disk.written_bytes).text, run->output,
			     run->arguments.options.rotates ? ".*" : "");
	if (run->quiet)
		return;
	if (tally->withheld)
		command_warn("%" PRIu64 " samples were withheld by the kernel", tally->withheld);
	if (tally->idle)
		command_warn("%" PRIu64 " samples of idle CPUs were left out", tally->idle);
	if (tally->whole_stacks + tally->cut_stacks)
		command_warn("%.2f%% of user stacks are whole",
			     100.0 * (double)tally->whole_stacks /
				     (double)(tally->whole_stacks + tally->cut_stacks));
	if (tally->throttled)
		command_warn("the kernel throttled sampling %" PRIu64 " times: lower the rate",
			     tally->throttled);
	if (tally->unnamed)
		command_warn("%" PRIu64 " samples have frames in files that could not be read",
			     tally->unnamed);
	if (status.jit.refused_maps)
		command_warn("%" PRIu64
			     " perf maps were refused: links, other users' files, or too many",
			     status.jit.refused_maps);
	if (status.jit.unnamed_frames + status.jit.dropped_lines + status.jit.failed_writes)
		command_warn("some JIT code has no names: %" PRIu64 " frames in doubt, %" PRIu64
			     " map lines dropped, %" PRIu64 " writes failed",
			     status.jit.unnamed_frames, status.jit.dropped_lines,
			     status.jit.failed_writes);
	if (status.archive_failures)
		command_warn("not all names were kept: %s", status.archive_failure.message);
}

static int run_record(int argc, char **argv)
{
	_cleanup_(run_done) struct run run = {
		.output = "perf.data",
		.child.gate_fd = -1,
		.child_status = -1,
		.signal_fd = -1,
		.notify_fd = -1,
	};
	int status = parse_arguments(&run, argc, argv), r;
	struct error err;

	if (status >= 0)
		return status;
	if (start(&run, &err) < 0)
		return command_fail(&err);
	if (run.command && child_release(&run.child, run.command[0], &err) < 0) {
		command_fail(&err);
		return err.code == -ENOENT ? 127 : 126;
	}

	follow(&run);
	r = recording_request(run.recording, RECORDING_STOP, &err);
	print_summary(&run);
	if (r < 0)
		command_fail(&err);
	/* The recording may end first; the command is not ours to cut short. */
	while (run.command && should_go_on(&run))
		wait_for_news(&run, -1);
	if (r < 0)
		return EXIT_FAILURE;
	return !run.command	     ? EXIT_SUCCESS :
	       run.child_status >= 0 ? run.child_status :
				       128 + SIGINT;
}

const struct command record_command = { "record", "record once, without the daemon", run_record };
