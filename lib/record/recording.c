/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/recording.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/leader_sampling.h"
#include "capture/off_cpu_sample.h"
#include "capture/perf_clock.h"
#include "capture/perf_opener.h"
#include "event/tracepoint.h"
#include "process/proc_scan.h"
#include "record/drain.h"
#include "record/flight_recorder.h"
#include "symbols/kallsyms.h"

#define MAX_ATTACH_TRIES 3

DEFINE_CLEANUP(struct recording *, recording_free)

void recording_prepare_process(void)
{
	struct rlimit files;

	/* Copies of other programs' stacks pass through our memory: no core dump may hold them. */
	prctl(PR_SET_DUMPABLE, 0);
	/* A file size limit is then one more failed write. */
	signal(SIGXFSZ, SIG_IGN);
	/* Unwind tables and symbol lists are large and come and go: their memory must go back. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	mallopt(M_ARENA_MAX, 2);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int plan_and_map_rings(struct recording *r, struct error *err)
{
	const struct recording_setup *setup = &r->setup;
	struct ring_set_config config;
	int result = plan_events(&r->plan, setup->options, err);

	if (result == 0)
		result = target_resolve(&r->target, setup->options, setup->command_pid, err);
	if (result < 0)
		return result;
	config = plan_rings(&r->plan, setup->options, &r->target);
	result = ring_set_new(&config, setup->opener, &r->rings, err);
	if (result < 0)
		return result;
	return plan_complete(&r->plan, setup->options, &r->target, r->rings, setup->opener, err);
}

/*
 * A thread that starts while we attach may or may not have inherited the events, and opening them
 * for it could count it twice. Starting over is the only way to be sure of it.
 */
static int open_events(struct recording *r, struct error *err)
{
	for (int tries = 1;; tries++) {
		const struct sampler_config config = {
			.opener = r->setup.opener,
			.rings = r->rings,
			.events = &r->plan.events,
			.cpus = &r->target.sampled,
			.scope = r->target.scope,
			.targets = r->target.ids,
			.n_targets = r->target.n_ids,
		};
		int result = sampler_new(&config, &r->sampler, err);

		if (result < 0 || r->target.scope != SAMPLER_THREADS || tries == MAX_ATTACH_TRIES ||
		    !target_refresh_threads(&r->target, r->setup.options))
			return result;
		sampler_free(take_ptr(r->sampler));
	}
}

static int open_output(struct recording *r, struct error *err)
{
	const struct recording_options *options = r->setup.options;
	struct segmenter_config config = {
		.tally = &r->tally,
		.events = r->plan.stored,
		.n_events = r->plan.events.count + r->plan.counters.events.count,
		.compression_level = options->compression_level,
		.single_file = r->setup.destination.naming == SEGMENT_NAMING_FILE,
		.owner_rotates = options->off_cpu,
		.rotate_ns = options->rotate_ns,
		.rotate_bytes = options->rotate_bytes,
	};
	int result = segment_writer_new(&r->setup.destination, options->io, r->setup.notify_fd,
					&r->writer, err);

	if (result < 0)
		return result;
	config.writer = r->writer;
	result = segmenter_init(&r->segmenter, &config);
	if (result < 0)
		return error_set(err, result, "cannot prepare to write");
	if (r->setup.gap)
		r->segmenter.gap = *r->setup.gap;
	segmenter_add_lost(&r->segmenter, r->setup.lost_before);
	return tracepoint_encode_formats(
		&r->plan.events,
		feature_set_begin(&r->segmenter.features, PERFDATA_FEATURE_TRACING_DATA), err);
}

static int build_pipeline(struct recording *r, struct error *err)
{
	const struct recording_options *options = r->setup.options;
	const struct pipeline_config config = {
		.segmenter = &r->segmenter,
		.events = &r->plan.events,
		.ids = sampler_ids(r->sampler),
		.opener = r->setup.opener,
		.symbols_directory = r->setup.symbols_directory,
		.archive_kind = r->setup.archive_kind,
		.unit = options->unit[0] ? options->unit : NULL,
		.unwinds = r->plan.call_graph == CALL_GRAPH_DWARF ||
			   (options->off_cpu && options->call_graph != CALL_GRAPH_NONE),
		.whole_host = r->target.scope == SAMPLER_HOST || r->target.scope == SAMPLER_CGROUPS,
		.may_block = options->overwrite,
		.spare_ns = plan_ring_span_ns(&r->plan, r->rings) / 10,
	};
	size_t n_cpus = r->rings->n_cpus;
	int result = pipeline_new(&config, &r->pipeline, err);

	if (result < 0)
		return result;
	if (leader_sampling_is_wanted(config.events)) {
		r->leader_sampling = leader_sampling_new(
			config.events, config.ids, !config.whole_host, pipeline_sink(r->pipeline));
		if (!r->leader_sampling)
			return error_oom(err);
	}
	if (options->overwrite) {
		r->flight_recorder = flight_recorder_new(r->rings, r->pipeline);
		r->merge = r->flight_recorder ?
				   ring_merge_new(r->rings->rings + n_cpus, 0, n_cpus) :
				   NULL;
	} else {
		r->merge = ring_merge_new(r->rings->rings, n_cpus, n_cpus);
	}
	return r->merge ? 0 : error_oom(err);
}

static void survey_kernel(struct recording *r)
{
	struct context *context = &r->pipeline->context;
	struct symbol_archive *archive = context->archivist.archive;
	struct build_id *id = &r->segmenter.info.kallsyms_id;
	char path[PATH_MAX];

	if (!plan_samples_kernel(&r->plan))
		return;
	/*
	 * The archive's copy is several times as quick to read as the kernel's. A failure to keep
	 * it is counted when the first segment asks again.
	 */
	if (symbol_archive_add_kernel(archive, id, NULL) < 0 ||
	    symbol_archive_path(archive, id, path) < 0)
		snprintf(path, sizeof(path), KALLSYMS_PATH);
	if (kernel_map_load(&context->kernel, path))
		symbol_archive_kallsyms_id(id, NULL);
	else
		plan_note(&r->plan,
			  "kernel frames have no names: /proc/kallsyms hides its addresses; grant "
			  "CAP_SYSLOG, and keep kernel.kptr_restrict below 2");
}

static void note_bpf_function(void *kernel, const struct bpf_function *function)
{
	const struct ksymbol_body symbol = { function->start, function->length,
					     .type = PERF_RECORD_KSYMBOL_TYPE_BPF };
	char name[sizeof(function->name) + 32];

	/* As the kernel names it in a KSYMBOL record. */
	snprintf(name, sizeof(name), "bpf_prog_%016" PRIx64 "%s%s", function->tag,
		 function->name[0] ? "_" : "", function->name);
	kernel_map_add_symbol(kernel, &symbol, name);
}

static void survey_bpf_code(struct recording *r)
{
	const struct ksymbol_body runnable = { OFF_CPU_RUNNABLE_ADDRESS, 8,
					       .type = PERF_RECORD_KSYMBOL_TYPE_OOL };
	struct kernel_map *kernel = &r->pipeline->context.kernel;

	if (plan_samples_kernel(&r->plan))
		r->setup.opener->visit_bpf_functions(r->setup.opener, note_bpf_function, kernel);
	if (r->off_cpu)
		kernel_map_add_symbol(kernel, &runnable, OFF_CPU_RUNNABLE_NAME);
}

/* After the sideband has begun to flow, so that nothing falls between the two. */
static void survey_processes(struct recording *r)
{
	const struct recording_options *options = r->setup.options;
	struct context *context = &r->pipeline->context;
	uint64_t now_ns = perf_clock_now_ns();

	pipeline_wake(r->pipeline, now_ns);
	cgroup_table_scan(&context->cgroups, now_ns);
	if (options->unit[0] && !sample_writer_knows_unit(&r->pipeline->samples))
		plan_note(&r->plan,
			  "%.100s was not running at the start; it is recorded whenever it runs",
			  options->unit);
	if (r->pipeline->config.whole_host)
		proc_scan_all(&context->processes, now_ns);
	for (size_t i = 0; i < options->n_pids; i++)
		proc_scan_process(&context->processes, options->pids[i], now_ns);
}

static int ask(struct recording *r, enum recording_request request)
{
	LOCK_SCOPE(&r->lock);

	if (r->status.state == RECORDING_ENDED)
		return 0;
	r->asked = true;
	r->asked_kind = request;
	eventfd_write(r->request_fd, 1);
	while (r->asked)
		pthread_cond_wait(&r->answered, &r->lock);
	return r->answer;
}

int recording_start(const struct recording_setup *setup, struct recording **ret, struct error *err)
{
	_cleanup_(recording_freep) struct recording *r = calloc(1, sizeof(*r));
	int result;

	if (!r)
		return error_oom(err);
	r->setup = *setup;
	r->request_fd = -1;
	pthread_mutex_init(&r->caller_lock, NULL);
	pthread_mutex_init(&r->lock, NULL);
	pthread_cond_init(&r->answered, NULL);

	result = plan_and_map_rings(r, err);
	if (result == 0)
		result = open_output(r, err);
	if (result == 0)
		result = open_events(r, err);
	if (result == 0)
		result = counting_open(&r->counting, setup, &r->plan, &r->target, &r->segmenter,
				       err);
	if (result == 0)
		result = build_pipeline(r, err);
	if (result == 0 && setup->options->off_cpu)
		result = off_cpu_new(setup, &r->plan, &r->target, pipeline_sink(r->pipeline),
				     &r->off_cpu, err);
	if (result < 0)
		return result;
	survey_kernel(r);
	survey_bpf_code(r);
	survey_processes(r);

	r->status.plan = &r->plan;
	r->status.ring_bytes =
		ring_set_size_bytes(r->rings) + (r->off_cpu ? OFF_CPU_RING_BYTES : 0);
	result = drain_start(r, err);
	if (result < 0)
		return result;
	ask(r, setup->paused ? RECORDING_PAUSE : RECORDING_RESUME);
	*ret = take_ptr(r);
	return 0;
}

void recording_free(struct recording *r)
{
	if (!r)
		return;
	if (r->has_thread) {
		ask(r, RECORDING_STOP);
		pthread_join(r->thread, NULL);
	}
	off_cpu_free(r->off_cpu);
	sampler_free(r->sampler);
	counting_done(&r->counting);
	leader_sampling_free(r->leader_sampling);
	ring_merge_free(r->merge);
	flight_recorder_free(r->flight_recorder);
	pipeline_free(r->pipeline);
	segmenter_done(&r->segmenter);
	segment_writer_free(r->writer);
	ring_set_free(r->rings);
	plan_done(&r->plan);
	target_done(&r->target);
	closep(&r->request_fd);
	free(r->polled);
	free(r);
}

int recording_request(struct recording *r, enum recording_request request, struct error *err)
{
	LOCK_SCOPE(&r->caller_lock);
	struct recording_status status;
	int result = ask(r, request);

	if (result < 0)
		return error_set(err, result, "cannot copy the rings");
	segment_writer_wait(r->writer);
	recording_status(r, &status);
	if (status.disk.error.code < 0)
		return error_say(err, status.disk.error.code, "%s", status.disk.error.message);
	if (status.state == RECORDING_ENDED && request != RECORDING_STOP)
		return error_say(err, -ESHUTDOWN, "the recording has ended");
	return 0;
}

void recording_scale_frequency(struct recording *r, double share)
{
	LOCK_SCOPE(&r->lock);

	r->status.frequency_share = share;
}

uint64_t recording_cpu_ns(struct recording *r)
{
	clockid_t clock;

	return pthread_getcpuclockid(r->thread, &clock) == 0 ? clock_now_ns(clock) : 0;
}

void recording_status(struct recording *r, struct recording_status *ret)
{
	pthread_mutex_lock(&r->lock);
	*ret = r->status;
	pthread_mutex_unlock(&r->lock);
	segment_writer_status(r->writer, &ret->disk);
}
