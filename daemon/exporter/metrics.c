/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "metrics.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/resident.h"
#include "control/client.h"
#include "exposition.h"
#include "log.h"
#include "store/claim.h"
#include "store/layout.h"

/* Well within the 10 s that Prometheus waits, so that a stuck recorder shows as one. */
#define RECORDER_PATIENCE_NS (2 * NS_PER_SEC)

static const struct exposed_label version_labels[] = { { "version", "version" }, {} };
static const struct exposed_label session_labels[] = { { "session", "name" }, {} };
static const struct exposed_label destination_labels[] = {
	{ "destination", "name" },
	{ "type", "type" },
	{},
};

/* clang-format off */
static const struct exposed_member exporter_info[] = {
	{ "perfkeep_build_info", "version", "The exporter's version.", .as = EXPOSED_PRESENCE },
	{},
};

static const struct exposed_member exporter_members[] = {
	{ "perfkeep_exporter_cpu_seconds_total", "cpu_ns",
	  "CPU time that the exporter has used.", .as = EXPOSED_SECONDS },
	{ "perfkeep_exporter_memory_bytes", "memory_bytes",
	  .help = "The exporter's resident memory." },
	{ "perfkeep_recorder_up", "recorder_up",
	  .help = "Whether the recorder answered." },
	{},
};

static const struct exposed_member recorder_members[] = {
	{ "perfkeep_recorder_uptime_seconds", "uptime_seconds",
	  .help = "Time since the recorder started." },
	{ "perfkeep_recorder_cpu_seconds_total", "cpu_seconds",
	  .help = "CPU time that the recorder has used." },
	{ "perfkeep_recorder_memory_bytes", "memory_bytes",
	  .help = "The recorder's resident memory." },
	{ "perfkeep_recorder_over_cpu_budget", "over_cpu_budget",
	  .help = "Whether it is over its budget with work that no lower rate can save." },
	{ "perfkeep_recorder_reload_failed", "reload_error",
	  "Whether its latest reload was refused.", .as = EXPOSED_PRESENCE },
	{},
};

static const struct exposed_member store_members[] = {
	{ "perfkeep_store_bytes", "bytes",
	  .help = "The size of the store's segments and symbols." },
	{ "perfkeep_store_symbol_bytes", "symbol_bytes",
	  .help = "The part of it that is symbols." },
	{ "perfkeep_store_pinned_bytes", "pinned_bytes",
	  .help = "The part of it that snapshots have pinned." },
	{ "perfkeep_store_max_bytes", "max_size_bytes",
	  .help = "The limit max-size." },
	{ "perfkeep_store_free_bytes", "free_bytes",
	  .help = "Room left on the store's file system." },
	{ "perfkeep_store_segments", "segments",
	  .help = "Segments in the store." },
	{ "perfkeep_store_oldest_timestamp_seconds", "start_ns",
	  "When the store's history begins.", .as = EXPOSED_MOMENT },
	{ "perfkeep_store_removed_segments_total", "removed_for_age",
	  "Segments that retention has removed.", .fixed_label = "limit=\"max-age\"" },
	{ "perfkeep_store_removed_segments_total", "removed_for_size",
	  .fixed_label = "limit=\"max-size\"" },
	{ "perfkeep_store_removed_segments_total", "removed_for_free_disk",
	  .fixed_label = "limit=\"min-free\"" },
	{ "perfkeep_store_failing", "error",
	  "Whether retention last failed.", .as = EXPOSED_PRESENCE },
	{},
};

static const struct exposed_member session_members[] = {
	{ "perfkeep_session_state", "state",
	  "The state that a session is in.", .as = EXPOSED_STATE },
	{ "perfkeep_session_failing", "error",
	  "Whether it failed to start, or the disk takes none of its data.",
	  .as = EXPOSED_PRESENCE },
	{ "perfkeep_samples_total", "samples",
	  .help = "Samples that were stored." },
	{ "perfkeep_lost_samples_total", "lost",
	  .help = "Samples lost in a full ring, or for want of a working disk." },
	{ "perfkeep_throttles_total", "throttled",
	  .help = "Times that the kernel held sampling back." },
	{ "perfkeep_unnamed_samples_total", "unnamed",
	  .help = "Samples with a frame in a file that could not be read." },
	{ "perfkeep_whole_stacks_total", "whole_stacks",
	  .help = "Stacks that were followed to their outermost frame." },
	{ "perfkeep_cut_stacks_total", "cut_stacks",
	  .help = "Stacks that end before it." },
	{ "perfkeep_whole_stack_ratio", "whole_stack_share",
	  .help = "The share of whole stacks since the session started." },
	{ "perfkeep_written_bytes_total", "bytes",
	  .help = "Bytes written to segments." },
	{ "perfkeep_sealed_segments_total", "sealed_segments",
	  .help = "Segments that were sealed." },
	{ "perfkeep_symbol_failures_total", "archive_failures",
	  .help = "Files whose symbols could not be kept." },
	{ "perfkeep_sampling_frequency_hertz", "frequency",
	  .help = "The present rate of sampling, on each CPU." },
	{ "perfkeep_sampling_frequency_ratio", "frequency_share",
	  .help = "Below 1 while the CPU budget holds that rate down." },
	{ "perfkeep_last_sample_timestamp_seconds", "last_sample_ns",
	  "When the latest sample was taken.", .as = EXPOSED_MOMENT },
	{},
};

static const struct exposed_member destination_members[] = {
	{ "perfkeep_export_failing", "failing",
	  .help = "Whether an error holds up the destination's backlog." },
	{ "perfkeep_export_backlog_segments", "backlog_segments",
	  .help = "Sealed segments that it has yet to get." },
	{ "perfkeep_export_backlog_bytes", "backlog_bytes",
	  .help = "Their size in the store." },
	{ "perfkeep_export_backlog_seconds", "backlog_seconds",
	  .help = "How long the oldest of them has waited." },
	{ "perfkeep_export_last_success_timestamp_seconds", "last_success_ns",
	  "When it last accepted a request.", .as = EXPOSED_MOMENT },
	{ "perfkeep_export_sent_segments_total", "sent_segments",
	  .help = "Segments that it is done with." },
	{ "perfkeep_export_sent_samples_total", "sent_samples",
	  .help = "Samples that it accepted." },
	{ "perfkeep_export_sent_bytes_total", "sent_bytes",
	  .help = "The size of the requests that it accepted." },
	{ "perfkeep_export_sent_requests_total", "sent_requests",
	  .help = "Requests that it accepted." },
	{ "perfkeep_export_failed_requests_total", "failed_requests",
	  .help = "Attempts that had to be made again." },
	{ "perfkeep_export_refused_requests_total", "refused_requests",
	  .help = "Requests that it refused for good, in whole or in part." },
	{ "perfkeep_export_refused_samples_total", "refused_samples",
	  .help = "Samples in those that it refused in whole." },
	{ "perfkeep_export_rejected_profiles_total", "rejected_profiles",
	  .help = "Profiles that it rejected of those that it refused in part." },
	{ "perfkeep_export_expired_segments_total", "expired_segments",
	  .help = "Segments that left the store before they were sent." },
	{ "perfkeep_export_damaged_segments_total", "damaged_segments",
	  .help = "Segments that could not be read to their end." },
	{},
};
/* clang-format on */

static int ask_recorder(const struct metrics *metrics, struct json_object **ret, struct error *err)
{
	_cleanup_close_ int store_fd = store_open(metrics->store, err);
	const char *socket = metrics->socket;
	char noted[PATH_MAX];

	if (store_fd < 0)
		return store_fd;
	/* Through systemd's socket, asking would start a recorder that somebody has stopped. */
	if (!store_is_claimed(store_fd))
		return error_say(err, -ESRCH, "no recorder is running on %s", metrics->store);
	if (!socket && file_read_value(store_fd, STORE_SOCKET, noted, sizeof(noted)) > 0)
		socket = noted;
	return control_call_within(control_socket_path(socket), RECORDER_PATIENCE_NS,
				   CONTROL_METHOD("Status"), NULL, ret, err);
}

/* NULL if it gives none. */
static struct json_object *recorder_status(struct metrics *metrics)
{
	struct json_object *status = NULL;
	struct error err;
	int r = ask_recorder(metrics, &status, &err);

	if (r < 0 && r != metrics->recorder_failure)
		log_message(LOG_WARNING, "metrics", "%s", err.message);
	metrics->recorder_failure = r;
	return status;
}

static struct json_object *describe_exporter(bool recorder_is_up)
{
	struct json_object *exporter = json_object_new_object();

	json_set_text(exporter, "version", PACKAGE_VERSION);
	json_set_u64(exporter, "cpu_ns", clock_now_ns(CLOCK_PROCESS_CPUTIME_ID));
	json_set_u64(exporter, "memory_bytes", resident_bytes(getpid()));
	json_set_bool(exporter, "recorder_up", recorder_is_up);
	return exporter;
}

void metrics_print(struct metrics *metrics, FILE *out)
{
	_cleanup_json_ struct json_object *status = recorder_status(metrics);
	_cleanup_json_ struct json_object *exporter = describe_exporter(status != NULL);
	_cleanup_json_ struct json_object *destinations =
		metrics->describe_destinations(metrics->context);
	struct json_object *sessions = json_get(status, "sessions", json_type_array);

	exposition_print(out, exporter, exporter_info, version_labels);
	exposition_print(out, exporter, exporter_members, NULL);
	exposition_print(out, json_get(status, "daemon", json_type_object), recorder_members, NULL);
	exposition_print(out, json_get(status, "store", json_type_object), store_members, NULL);
	exposition_print(out, sessions, session_members, session_labels);
	exposition_print(out, destinations, destination_members, destination_labels);
	metrics_counters_print(&metrics->counters, metrics->store, sessions, out);
}

void metrics_done(struct metrics *metrics)
{
	metrics_counters_done(&metrics->counters);
}
