/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/options.h"

#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "perfdata/compressor.h"

#define MAX_SETTINGS 1024
#define MAX_PIDS 4096
#define MAX_VALUE_BYTES (64 * KIB)
#define MAX_DURATION_NS (3650 * NS_PER_DAY)
/* With its other parts, a sample must stay within 64 KiB; the kernel trims a longer copy. */
#define DEFAULT_STACK_BYTES (60 * KIB)
#define MAX_STACK_BYTES 65528
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

static const char *const call_graph_names[] = { "auto", "dwarf", "fp", "none", NULL };

const char *call_graph_name(enum call_graph call_graph)
{
	return call_graph_names[call_graph];
}

#define expected(err, ...) error_say(err, -EINVAL, "expected " __VA_ARGS__)

static int find_word(const char *const *words, const char *text, size_t length)
{
	for (int i = 0; words[i]; i++)
		if (strlen(words[i]) == length && strncasecmp(words[i], text, length) == 0)
			return i;
	return -1;
}

static int parse_switch(const char *value, bool *ret, struct error *err)
{
	return parse_bool(value, ret) < 0 ? expected(err, "yes or no") : 0;
}

static int parse_within(int (*parse)(const char *, uint64_t *), const char *value, uint64_t low,
			uint64_t high, uint64_t *ret)
{
	uint64_t number;

	if (parse(value, &number) < 0 || number < low || number > high)
		return -EINVAL;
	*ret = number;
	return 0;
}

static int set_text(_unused_ struct recording_options *o, const char *value, struct error *err)
{
	return *value ? 0 : expected(err, "a value");
}

static int set_frequency(struct recording_options *o, const char *value, struct error *err)
{
	if (strcasecmp(value, "max") == 0)
		o->frequency_hz = UINT32_MAX;
	else if (parse_within(parse_count, value, 1, UINT32_MAX, &o->frequency_hz) < 0)
		return expected(err, "samples per second, such as 99, or max");
	return 0;
}

static int set_period(struct recording_options *o, const char *value, struct error *err)
{
	if (parse_within(parse_count, value, 1, INT64_MAX, &o->period) < 0)
		return expected(err, "a number of events, 1 or more");
	return 0;
}

static int set_all_cpus(struct recording_options *o, const char *value, struct error *err)
{
	return parse_switch(value, &o->all_cpus, err);
}

static int set_cpus(struct recording_options *o, const char *value, struct error *err)
{
	struct cpu_list more;

	if (cpu_list_parse(value, &more) < 0 || cpu_list_count(&more) == 0)
		return expected(err, "a list of CPUs, such as 0-3,8");
	cpu_list_foreach(cpu, &more)
		cpu_list_add(&o->cpus, cpu);
	return 0;
}

static int set_pids(struct recording_options *o, const char *value, struct error *err)
{
	do {
		char *end;
		long pid = strtol(value, &end, 10);

		if (pid <= 0 || pid > INT_MAX || !strchr(", \n", *end))
			return expected(err, "process ids, such as 1234,1240");
		if (o->n_pids == MAX_PIDS)
			return expected(err, "at most %d processes", MAX_PIDS);
		if (array_reserve(o->pids, o->pids_capacity, o->n_pids + 1) < 0)
			return error_oom(err);
		o->pids[o->n_pids++] = (int)pid;
		value = end + strspn(end, ", \n");
	} while (*value);
	return 0;
}

static int set_cgroups(struct recording_options *o, const char *value, struct error *err)
{
	if (!value[strspn(value, ", ")])
		return expected(err, "cgroups, such as system.slice/nginx.service");
	o->n_cgroups++;
	return 0;
}

static int set_unit(struct recording_options *o, const char *value, struct error *err)
{
	static const char *const types[] = { "service", "scope", "slice", "socket",
					     "mount",	"swap",	 NULL };
	const char *dot = strrchr(value, '.');
	bool typed = dot && find_word(types, dot + 1, strlen(dot + 1)) >= 0;

	if (!*value || value[strspn(value, UNIT_CHARACTERS)] || text_ends_with(value, ".") ||
	    strlen(value) + sizeof(".service") > sizeof(o->unit))
		return expected(err, "the name of one systemd unit, such as nginx.service");
	snprintf(o->unit, sizeof(o->unit), "%s%s", value, typed ? "" : ".service");
	return 0;
}

static int set_call_graph(struct recording_options *o, const char *value, struct error *err)
{
	size_t length = strcspn(value, ",");
	int mode = find_word(call_graph_names, value, length);
	uint64_t size = DEFAULT_STACK_BYTES;

	if (mode < 0 || (value[length] && mode != CALL_GRAPH_DWARF))
		return expected(err, "auto, dwarf, dwarf,SIZE, fp or none");
	if (value[length] &&
	    parse_within(parse_size, value + length + 1, 64, MAX_STACK_BYTES, &size) < 0)
		return expected(err, "a stack size of 64 to %d bytes", MAX_STACK_BYTES);
	o->call_graph = mode;
	o->stack_bytes = ALIGN_UP(size, 8);
	return 0;
}

/* Stacks are the default, so -g leaves a chosen way of getting them alone. */
static int set_stacks(struct recording_options *o, const char *value, struct error *err)
{
	bool wanted = true;
	int r = parse_switch(value, &wanted, err);

	if (!wanted)
		o->call_graph = CALL_GRAPH_NONE;
	else if (o->call_graph == CALL_GRAPH_NONE)
		o->call_graph = CALL_GRAPH_AUTO;
	return r;
}

static int set_ring_size(struct recording_options *o, const char *value, struct error *err)
{
	bool in_pages = !value[strspn(value, "0123456789")];
	uint64_t unit = in_pages ? getpagesize() : 1, size;

	if (parse_within(parse_size, value, 1, GIB / unit, &size) < 0)
		return expected(err, "a number of pages, or a size up to 1G");
	o->ring_bytes = size * unit;
	return 0;
}

static int set_compression(struct recording_options *o, const char *value, struct error *err)
{
	uint64_t level;

	if (parse_within(parse_count, value + (*value == '='), 0, COMPRESSOR_LEVEL_MAX, &level) < 0)
		return expected(err, "a level from 0 to %d", COMPRESSOR_LEVEL_MAX);
	o->compression_level = (int)level;
	return 0;
}

static int set_rotate_size(struct recording_options *o, const char *value, struct error *err)
{
	o->rotates = true;
	if (parse_within(parse_size, value, 4 * KIB, 1024 * GIB, &o->rotate_bytes) < 0)
		return expected(err, "a size of 4K or more");
	return 0;
}

static int set_rotate(struct recording_options *o, const char *value, struct error *err)
{
	uint64_t ignored;

	/* As with perf, 5m is minutes and 5M is megabytes. */
	if (parse_size(value, &ignored) == 0 &&
	    (parse_duration(value, &ignored) < 0 || strchr(value, 'M')))
		return set_rotate_size(o, value, err);
	o->rotates = true;
	if (parse_within(parse_duration, value, 10 * NS_PER_MS, MAX_DURATION_NS, &o->rotate_ns) < 0)
		return expected(err, "a time of 10ms or more, such as 60s, or a size, such as 64M");
	return 0;
}

static int set_duration(struct recording_options *o, const char *value, struct error *err)
{
	if (parse_within(parse_duration, value, NS_PER_MS, MAX_DURATION_NS, &o->duration_ns) < 0)
		return expected(err, "a time, such as 30s or 5min");
	return 0;
}

static int set_interval(struct recording_options *o, const char *value, struct error *err)
{
	if (parse_within(parse_duration, value, 10 * NS_PER_MS, NS_PER_HOUR, &o->interval_ns) < 0)
		return expected(err, "a time from 10ms to 1h");
	return 0;
}

static int set_io(struct recording_options *o, const char *value, struct error *err)
{
	static const char *const names[] = { "auto", "uring", "aio", NULL };
	int kind = find_word(names, value, strlen(value));

	if (kind < 0)
		return expected(err, "auto, uring or aio");
	o->io = kind;
	return 0;
}

static int set_overwrite(struct recording_options *o, const char *value, struct error *err)
{
	return parse_switch(value, &o->overwrite, err);
}

static int set_off_cpu(struct recording_options *o, const char *value, struct error *err)
{
	return parse_switch(value, &o->off_cpu, err);
}

static int set_off_cpu_threshold(struct recording_options *o, const char *value, struct error *err)
{
	if (parse_within(parse_duration, value, NS_PER_US, 10 * NS_PER_SEC,
			 &o->off_cpu_threshold_ns) < 0)
		return expected(err, "a time from 1us to 10s");
	return 0;
}

static int set_off_cpu_rate(struct recording_options *o, const char *value, struct error *err)
{
	if (parse_within(parse_count, value, OFF_CPU_LOWEST_RATE_HZ, 1000000, &o->off_cpu_rate_hz) <
	    0)
		return expected(err, "waits per second, from %d to 1000000",
				OFF_CPU_LOWEST_RATE_HZ);
	return 0;
}

static int set_keep_binaries(struct recording_options *o, const char *value, struct error *err)
{
	return parse_switch(value, &o->keep_binaries, err);
}

static int add_trigger(struct recording_options *options, const char *value, struct error *err)
{
	int r;

	if (options->n_triggers == PRESSURE_MAX_TRIGGERS)
		return error_say(err, -E2BIG, "past the limit of %d triggers",
				 PRESSURE_MAX_TRIGGERS);
	r = pressure_trigger_parse(value, &options->triggers[options->n_triggers], err);
	options->n_triggers += r == 0;
	return r;
}

const struct recording_option recording_option_table[] = {
	{ "event", "events", 'e', "EVENTS", .repeats = true, .parse = set_text,
	  .help = "what to sample (default: cpu-clock)" },
	{ "filter", NULL, 0, "FILTER", .repeats = true, .parse = set_text,
	  .help = "a filter for the tracepoints of the -e before it" },
	{ "frequency", "freq", 'F', "HZ", .parse = set_frequency,
	  .help = "samples per second on each CPU (default: 99)" },
	{ "period", NULL, 'c', "N", .parse = set_period, .help = "sample every Nth event instead" },
	{ "all-cpus", NULL, 'a', .parse = set_all_cpus, .help = "the whole host" },
	{ "cpu", "cpus", 'C', "CPUS", .repeats = true, .parse = set_cpus,
	  .help = "only these CPUs, such as 0-3,8" },
	{ "pid", NULL, 'p', "PIDS", .repeats = true, .parse = set_pids,
	  .help = "only these processes and what they start" },
	{ "cgroup", NULL, 'G', "CGROUPS", .repeats = true, .parse = set_cgroups,
	  .help = "only these cgroups and those below them" },
	{ "unit", NULL, 0, "UNIT", .parse = set_unit,
	  .help = "only this systemd unit, across its restarts" },
	{ "stacks", NULL, 'g', .parse = set_stacks, .help = "record call stacks (the default)" },
	{ "call-graph", NULL, 0, "MODE", .parse = set_call_graph,
	  .help = "auto (the default), dwarf[,SIZE], fp or none" },
	{ "mmap-pages", NULL, 'm', "SIZE", .parse = set_ring_size,
	  .help = "each CPU's ring, in pages or as a size (default: by the rate)" },
	{ "compression-level", NULL, 'z', "N", .implied = "1", .parse = set_compression,
	  .help = "0 for none, 1 (the default), or a zstd level up to 22" },
	{ "rotate", "switch-output", 0, "TIME", .parse = set_rotate,
	  .help = "start a new segment this often (sessions: 60s)" },
	{ "rotate-size", NULL, 0, "SIZE", .parse = set_rotate_size,
	  .help = "and at this size before compression (sessions: 128M)" },
	{ "duration", NULL, 0, "TIME", .parse = set_duration, .help = "stop after this long" },
	{ "count", NULL, 0, "EVENTS", .repeats = true, .parse = set_text,
	  .help = "also count these, for \"perfkeep counters\"" },
	{ "metric", "metrics", 0, "NAMES", .repeats = true, .parse = set_text,
	  .help = "also count what these metrics need" },
	{ "interval", NULL, 0, "TIME", .parse = set_interval,
	  .help = "read the counters this often (default: 1s)" },
	{ "off-cpu", NULL, 0, .parse = set_off_cpu,
	  .help = "also record where threads wait, as offcpu-time" },
	{ "off-cpu-threshold", NULL, 0, "TIME", .parse = set_off_cpu_threshold,
	  .help = "waits shorter than this are sampled (default: 1ms)" },
	{ "off-cpu-rate", NULL, 0, "HZ", .parse = set_off_cpu_rate,
	  .help = "record at most this many waits a second (default: 1000)" },
	{ "overwrite", NULL, 0, .parse = set_overwrite,
	  .help = "keep samples in the rings, and write them only on a snapshot" },
	{ "trigger", NULL, 0, "PRESSURE", .repeats = true, .parse = add_trigger,
	  .help = "sessions: take a snapshot at, say, \"cpu some 200ms/2s\"" },
	{ "keep-binaries", NULL, 0, .parse = set_keep_binaries,
	  .help = "archive whole binaries too, for perf annotate" },
	{ "io", NULL, 0, "KIND", .parse = set_io, .help = "auto (the default), uring or aio" },
	{},
};

void recording_options_init(struct recording_options *options)
{
	*options = (struct recording_options){
		.stack_bytes = DEFAULT_STACK_BYTES,
		.compression_level = COMPRESSOR_LEVEL_DEFAULT,
		.interval_ns = NS_PER_SEC,
		.off_cpu_threshold_ns = NS_PER_MS,
		.off_cpu_rate_hz = 1000,
		.rotate_ns = NS_PER_MIN,
		.rotate_bytes = 128 * MIB,
	};
}

void recording_options_done(struct recording_options *options)
{
	for (size_t i = 0; i < options->n_settings; i++)
		free(options->settings[i].value);
	free(options->settings);
	free(options->pids);
	recording_options_init(options);
}

const struct recording_option *recording_option_find(const char *key)
{
	for (const struct recording_option *option = recording_option_table; option->key; option++)
		if (text_equal(key, option->key) || text_equal(key, option->alias))
			return option;
	return NULL;
}

int recording_options_set(struct recording_options *options, const struct recording_option *option,
			  const char *value, struct error *err)
{
	_cleanup_free_ char *copy = NULL;
	int r;

	if (options->n_settings == MAX_SETTINGS || strlen(value) > MAX_VALUE_BYTES)
		return error_say(err, -E2BIG, "%s: past the limit of %d options of %s each",
				 option->key, MAX_SETTINGS, format_size(MAX_VALUE_BYTES).text);
	copy = strdup(value);
	if (!copy || array_reserve(options->settings, options->settings_capacity,
				   options->n_settings + 1) < 0)
		return error_oom(err);
	r = option->parse(options, value, err);
	if (r < 0) {
		error_prefix(err, "%s \"%.100s\"", option->key, value);
		return r;
	}
	options->settings[options->n_settings++] =
		(struct recording_setting){ option, take_ptr(copy) };
	return 0;
}

static int check_off_cpu(const struct recording_options *options, struct error *err)
{
	if (options->off_cpu && options->overwrite)
		return error_say(
			err, -EINVAL,
			"waits are stored as they end, so off-cpu cannot go with overwrite");
	for (size_t i = 0; !options->off_cpu && i < options->n_settings; i++)
		if (text_after(options->settings[i].option->key, "off-cpu-"))
			return error_say(err, -EINVAL, "%s needs off-cpu",
					 options->settings[i].option->key);
	return 0;
}

int recording_options_check(const struct recording_options *options, struct error *err)
{
	if (options->frequency_hz && options->period)
		return error_say(err, -EINVAL, "give a frequency (-F) or a period (-c), not both");
	if (!!options->n_pids + !!options->n_cgroups + !!options->unit[0] > 1)
		return error_say(err, -EINVAL, "give only one of pid (-p), cgroup (-G) and unit");
	if (options->n_pids && options->all_cpus)
		return error_say(err, -EINVAL, "give pid (-p) or all-cpus (-a), not both");
	return check_off_cpu(options, err);
}

struct json_object *recording_options_to_json(const struct recording_options *options)
{
	struct json_object *settings = json_object_new_array();

	for (size_t i = 0; i < options->n_settings; i++) {
		struct json_object *setting = json_append(settings, json_object_new_object());

		json_set_text(setting, "key", options->settings[i].option->key);
		json_set(setting, "value", json_object_new_string(options->settings[i].value));
	}
	return settings;
}

int recording_options_from_json(struct recording_options *options, struct json_object *settings,
				struct error *err)
{
	if (!json_is_whole(settings))
		return error_oom(err);
	if (settings && !json_object_is_type(settings, json_type_array))
		return error_say(err, -EINVAL, "the options must be an array");
	for (size_t i = 0; i < json_length(settings); i++) {
		struct json_object *setting = json_object_array_get_idx(settings, i);
		const char *key = json_get_text(setting, "key"),
			   *value = json_get_text(setting, "value");
		const struct recording_option *option =
			key && value ? recording_option_find(key) : NULL;
		int r;

		if (!option)
			return error_say(err, -EINVAL, "%.100s is no recording option",
					 json_format(setting) ?: "null");
		r = recording_options_set(options, option, value, err);
		if (r < 0)
			return r;
	}
	return recording_options_check(options, err);
}
