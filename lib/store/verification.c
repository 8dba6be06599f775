/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/verification.h"

#include <inttypes.h>

#include "store/segment_audit.h"
#include "store/segment_state.h"
#include "store/symbol_archive.h"

static int compare_with_seal(int fd, const struct perfdata_summary *summary,
			     const struct segment_info *found, struct error *err)
{
	const struct segment_info *sealed = &summary->info;
	int r = segment_audit_seal(fd, summary, err);

	if (r == 0 && (found->samples != sealed->samples || found->lost != sealed->lost))
		return error_say(err, -EBADMSG,
				 "it holds %" PRIu64 " samples and %" PRIu64
				 " losses, but was sealed with %" PRIu64 " and %" PRIu64,
				 found->samples, found->lost, sealed->samples, sealed->lost);
	return r;
}

/* Returns 1 if it has a seal. */
static int check(int fd, struct symbol_archive *archive, struct segment_verdict *verdict)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	_cleanup_(segment_info_done) struct segment_info found = {};
	const struct perfdata_summary *summary;
	struct error *err = &verdict->problem;
	char path[PATH_MAX];
	int r = segment_audit_open(fd, &input, err);

	if (r < 0)
		return r;
	summary = perfdata_input_summary(input);
	r = segment_audit_records(input, UINT64_MAX, &found, err);
	verdict->samples = found.samples;
	if (r < 0 || !summary->info.sealed)
		return r;
	for (size_t i = 0; archive && i < summary->info.n_build_ids; i++)
		verdict->n_unnamed +=
			symbol_archive_path(archive, &summary->info.build_ids[i], path) < 0;
	return compare_with_seal(fd, summary, &found, err) ?: 1;
}

struct segment_verdict segment_verify(const char *path, struct symbol_archive *archive)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	/* In this order, since the writer may seal it at any moment. */
	bool was_live = fd >= 0 && segment_is_being_written(fd);
	struct segment_verdict verdict = { .health = SEGMENT_DAMAGED };
	struct stat st;
	int r;

	if (fd < 0 || fstat(fd, &st) < 0) {
		if (error_errno(&verdict.problem, "cannot open it") == -ENOENT)
			verdict.health = SEGMENT_GONE;
		return verdict;
	}
	if (!S_ISREG(st.st_mode) || segment_audit_is_foreign(fd)) {
		error_say(&verdict.problem, -EMEDIUMTYPE, "perfkeep did not write it");
		return verdict;
	}
	verdict.size_bytes = st.st_size;
	r = check(fd, archive, &verdict);
	if (r > 0)
		verdict.health = SEGMENT_SOUND;
	else if (r == 0 && was_live)
		verdict.health = SEGMENT_LIVE;
	else if (r == 0 && !segment_mode_is_sealed(st.st_mode))
		verdict.health = SEGMENT_LEFT_OPEN;
	else if (r == 0)
		error_say(&verdict.problem, -EBADMSG, "its seal is missing");
	if (verdict.health == SEGMENT_LEFT_OPEN)
		error_say(&verdict.problem, -EINPROGRESS,
			  "it was left open; perfkeepd will seal it");
	return verdict;
}
