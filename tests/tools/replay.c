/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * replay STORE CPUS MILLISECONDS drop|wait [KEY=VALUE...] -- COMMAND...
 *
 * Tapes the command, and then runs a recording with those options on a made-up host, each CPU of
 * which plays the tape round and round in real time, from a place of its own and under new process
 * ids. A sample that finds its ring full is dropped, or waits. Prints the outcome as JSON.
 */
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "../../client/child.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "capture/perf_clock.h"
#include "large_host.h"
#include "record/recording.h"

#define STEP_NS NS_PER_MS
#define FIRST_TID (1 << 22) /* above the kernel's largest */
#define JITTER_NS 2048

struct player {
	unsigned cpu;
	const struct tape_entry *next;
	uint32_t first_tid;
	uint64_t due_ns, written_ns;
};

struct replay {
	struct tape tape;
	struct player *players;
	unsigned n_cpus;
	bool waits;
	uint64_t period_ns, seed;
	uint32_t next_tid;
	uint64_t n_offered, n_dropped;
};

static void sleep_a_step(void)
{
	const struct timespec step = timespec_from_ns(STEP_NS);

	nanosleep(&step, NULL);
}

static void rewind_tape(struct replay *replay, struct player *player)
{
	player->next = tape_first(&replay->tape);
	player->first_tid = replay->next_tid;
	replay->next_tid += replay->tape.n_tids;
}

/* On the next CPU's ring, so that only the merge can put it before the samples that need it. */
static void play_sideband(struct replay *replay, struct player *player)
{
	static uint64_t words[RECORD_MAX_BYTES / 8];
	const struct tape_entry *entry = player->next;
	unsigned cpu = (player->cpu + 1) % replay->n_cpus;

	memcpy(words, &entry->record, entry->head_size);
	tape_move_record((void *)words, player->first_tid, cpu, ++player->written_ns);
	while (!large_host_write(cpu, entry, words, entry->head_size))
		sleep_a_step();
}

static void play_sample(struct replay *replay, struct player *player)
{
	struct {
		struct sample_head head;
		uint64_t period;
	} start = { .period = replay->period_ns };

	replay->seed = replay->seed * 6364136223846793005 + 1;
	player->written_ns =
		MAX(player->written_ns + 1, player->due_ns - (replay->seed >> 32) % JITTER_NS);
	memcpy(&start.head, &player->next->record, sizeof(start.head));
	tape_move_record(&start.head.header, player->first_tid, player->cpu, player->written_ns);
	replay->n_offered++;
	while (!large_host_write(player->cpu, player->next, &start, sizeof(start))) {
		if (!replay->waits) {
			replay->n_dropped++;
			return;
		}
		sleep_a_step();
	}
}

/* Plays up to the next sample, and that too unless it is to be skipped. */
static void advance(struct replay *replay, struct player *player, bool skips)
{
	for (bool is_sample = false; !is_sample;) {
		is_sample = player->next->record.type == PERF_RECORD_SAMPLE;
		if (!is_sample)
			play_sideband(replay, player);
		else if (!skips)
			play_sample(replay, player);
		player->next = tape_next(&replay->tape, player->next);
		if (!player->next)
			rewind_tape(replay, player);
	}
}

/* One lap has every file read and archived, as in a daemon that has run for a while. */
static void take_places(struct replay *replay)
{
	bool waits = replay->waits;

	replay->waits = true;
	for (unsigned cpu = 0; cpu < replay->n_cpus; cpu++) {
		struct player *player = &replay->players[cpu];
		size_t n_samples =
			replay->tape.n_samples * (cpu ?: replay->n_cpus) / replay->n_cpus;

		player->cpu = cpu;
		player->due_ns = player->written_ns = perf_clock_now_ns();
		rewind_tape(replay, player);
		for (size_t i = 0; i < n_samples; i++)
			advance(replay, player, cpu > 0);
	}
	replay->waits = waits;
	replay->n_offered = 0;
}

static void play(struct replay *replay, uint64_t length_ns)
{
	uint64_t now_ns = perf_clock_now_ns(), end_ns = now_ns + length_ns, until_ns = now_ns;

	for (unsigned cpu = 0; cpu < replay->n_cpus; cpu++)
		replay->players[cpu].due_ns = now_ns + replay->period_ns * cpu / replay->n_cpus;
	while (until_ns < end_ns) {
		until_ns = MIN(until_ns + STEP_NS, end_ns);
		if (until_ns > perf_clock_now_ns())
			sleep_a_step();
		for (unsigned cpu = 0; cpu < replay->n_cpus; cpu++)
			for (struct player *player = &replay->players[cpu];
			     player->due_ns < until_ns; player->due_ns += replay->period_ns)
				advance(replay, player, false);
	}
}

/* Of every thread but this one, which is the kernel's stand-in. */
static uint64_t recorder_cpu_ns(void)
{
	return clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int measure(struct replay *replay, struct recording *recording, uint64_t length_ns,
		   struct error *err)
{
	_cleanup_json_ struct json_object *out = json_object_new_object();
	uint64_t cpu_ns = recorder_cpu_ns(), drain_ns = recording_cpu_ns(recording);
	uint64_t start_ns = perf_clock_now_ns();
	struct recording_status status;
	int r;

	recording_status(recording, &status);
	json_set(out, "before", recording_status_to_json(&status));
	play(replay, length_ns);
	json_set_u64(out, "played_ns", perf_clock_now_ns() - start_ns);
	r = recording_request(recording, RECORDING_PAUSE, err);
	if (r < 0)
		return r;
	json_set_u64(out, "cpu_ns", recorder_cpu_ns() - cpu_ns);
	json_set_u64(out, "drain_cpu_ns", recording_cpu_ns(recording) - drain_ns);
	json_set_u64(out, "offered", replay->n_offered);
	json_set_u64(out, "dropped", replay->n_dropped);
	recording_status(recording, &status);
	json_set(out, "after", recording_status_to_json(&status));
	puts(json_format(out));
	return 0;
}

static int replay_on(struct replay *replay, struct recording *recording, struct child *child,
		     uint64_t length_ns, struct error *err)
{
	struct recording_status status;
	int r;

	recording_status(recording, &status);
	if (status.plan->events.count != 1 || !status.plan->frequency_hz)
		return error_say(err, -EINVAL, "it takes one event, sampled by frequency");
	replay->period_ns = NS_PER_SEC / status.plan->frequency_hz;
	r = tape_record(&replay->tape, status.plan->events.events, child, err);
	if (r < 0)
		return r;
	take_places(replay);
	return recording_request(recording, RECORDING_ROTATE, err) ?:
		       measure(replay, recording, length_ns, err);
}

static int run(struct replay *replay, char **argv, struct recording_options *options,
	       struct child *child, struct error *err)
{
	_cleanup_close_ int notify_fd = eventfd(0, EFD_CLOEXEC);
	const struct perf_opener opener = large_host_boot(replay->n_cpus);
	char symbols[PATH_MAX];
	const struct recording_setup setup = {
		.options = options,
		.opener = &opener,
		.destination = { SEGMENT_NAMING_SESSION, argv[1], "default" },
		.symbols_directory = symbols,
		.archive_kind = SYMBOL_ARCHIVE_NAMES,
		.notify_fd = notify_fd,
	};
	struct recording *recording = NULL;
	int r;

	snprintf(symbols, sizeof(symbols), "%s/symbols", argv[1]);
	recording_prepare_process();
	r = recording_start(&setup, &recording, err) ?:
		    replay_on(replay, recording, child, strtoul(argv[3], NULL, 10) * NS_PER_MS,
			      err);
	recording_free(recording);
	return r;
}

/* Moves *words to the command. */
static int parse_options(char ***words, struct recording_options *options, struct error *err)
{
	for (char *value; **words && (value = strchr(**words, '=')); ++*words) {
		const struct recording_option *option;

		*value++ = '\0';
		option = recording_option_find(**words);
		if (!option)
			return error_say(err, -EINVAL, "there is no option %s", **words);
		if (recording_options_set(options, option, value, err) < 0)
			return err->code;
	}
	if (!**words || !text_equal(**words, "--") || !*++*words)
		return error_say(err, -EINVAL, "it needs -- and a command");
	return 0;
}

int main(int argc, char **argv)
{
	_cleanup_(recording_options_done) struct recording_options options;
	_cleanup_(child_done) struct child child = { .gate_fd = -1 };
	struct replay replay = { .next_tid = FIRST_TID };
	char **words = argv + MIN(argc, 5);
	struct error err = {};
	int r;

	recording_options_init(&options);
	r = parse_options(&words, &options, &err) ?: child_fork(&child, words, &err);
	if (r == 0) {
		replay.n_cpus = CLAMP(strtoul(argv[2], NULL, 10), 1, CPU_LIST_MAX);
		replay.waits = text_equal(argv[4], "wait");
		replay.players = calloc(replay.n_cpus, sizeof(*replay.players));
		r = replay.players ? run(&replay, argv, &options, &child, &err) : error_oom(&err);
	}
	if (r < 0)
		fprintf(stderr, "replay: %s\n", err.message);
	free(replay.players);
	tape_done(&replay.tape);
	return r < 0;
}
