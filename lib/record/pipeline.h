/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * pipeline.h: takes a recording's records in time order, keeps the picture of the host up to date
 * from them, and has the samples stored. It knows nothing of rings. Not thread-safe.
 */
#pragma once

#include "capture/ring_merge.h"
#include "record/backlog.h"
#include "record/sample_writer.h"
#include "store/symbol_archive.h"

struct event_ids;

/* The pointers are borrowed. */
struct pipeline_config {
	struct segmenter *segmenter;
	const struct event_list *events;
	const struct event_ids *ids;
	const struct perf_opener *opener;
	const char *symbols_directory;
	enum symbol_archive_kind archive_kind;
	const char *unit; /* the only one to keep, or NULL */
	uint64_t spare_ns; /* of each wake-up: the rings can bear a wait this long for a file */
	bool unwinds;
	bool whole_host; /* the sideband tells of every process */
	bool may_block; /* no ring is filling meanwhile, so a full backlog can wait for its file */
};

struct pipeline {
	struct pipeline_config config;
	struct context context;
	struct backlog backlog;
	uint64_t n_sideband; /* records so far */
	uint64_t rescan_at_ns, rescanned_ns;
	uint64_t lost_in_records, lost_counted; /* the kernel's losses, as told and as tallied */
	uint64_t trimmed_ns;
	struct sample_writer samples;
};

int pipeline_new(const struct pipeline_config *config, struct pipeline **ret, struct error *err);
void pipeline_free(struct pipeline *pipeline);

/* Where the rings' records go. */
struct record_sink pipeline_sink(struct pipeline *pipeline);
/* Call it on each wake-up, before pushing. Moves on whatever waited for a file. */
void pipeline_wake(struct pipeline *pipeline, uint64_t now_ns);
/* Call it after pushing all records up to the time. Returns the time up to which none waits. */
uint64_t pipeline_advance(struct pipeline *pipeline, uint64_t time_ns);
/* Lets go of what is no longer needed. Call it about once a second. */
void pipeline_tidy(struct pipeline *pipeline);

/* Reads /proc afresh once the records have passed the time, because some may be missing. */
void pipeline_request_rescan(struct pipeline *pipeline, uint64_t time_ns);
/*
 * Takes the kernel's own total of lost samples. It writes a LOST record only before the next
 * sample, so the last losses in a full ring have none; nor do samples that it chose not to deliver.
 */
void pipeline_settle_lost(struct pipeline *pipeline, uint64_t total, bool ring_was_full);
