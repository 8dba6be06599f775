/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "name_cache.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/jit_names.h"
#include "store/segment_state.h"

/* Starting afresh now and then sheds the programs that no longer run. */
#define MAX_USES 120
#define MAX_PLACES 130000

static const uint64_t lateness_ns[] = {
	[LATE_BINARY] = 2 * NS_PER_SEC,
	[LATE_JIT] = 32 * NS_PER_SEC,
};

static bool session_is_recording(const char *store, const struct unsent_segment *segment)
{
	_cleanup_close_ int store_fd = store_open(store, NULL);
	_cleanup_free_ struct segment_name *names = NULL;
	const char *session = segment->session.text;
	struct stat last;
	size_t count = 0;

	store_list_segments_from(store_fd, session, segment->name.text, &names, &count);
	return count > 0 &&
	       fstatat(store_fd, segment_path_make(session, names[count - 1].text).text, &last,
		       0) == 0 &&
	       !segment_mode_is_sealed(last.st_mode);
}

uint64_t late_names_wait_ns(enum late_names late, const char *store,
			    const struct unsent_segment *segment)
{
	/* It is huge if the clock went back. */
	uint64_t age_ns = clock_now_ns(CLOCK_REALTIME) - segment->end_ns;

	if (age_ns >= lateness_ns[late])
		return 0;
	if (age_ns < lateness_ns[LATE_BINARY])
		return lateness_ns[LATE_BINARY] - age_ns;
	/* A session writes all of its names as it stops. */
	return session_is_recording(store, segment) ? MIN(age_ns, lateness_ns[late] - age_ns) : 0;
}

void name_cache_done(struct name_cache *cache)
{
	frame_table_done(&cache->frames);
	*cache = (struct name_cache){};
}

static void forget_unsettled(struct frame_table *frames)
{
	for (size_t i = 0; i < frames->binaries.count; i++) {
		struct binary *binary = frame_table_binary_at(frames, i);

		if (binary->searched_symbols && binary->id.size > 0 &&
		    (!binary->symbols || text_equal(binary->path, JIT_PATH)))
			frame_table_forget(frames, binary);
	}
}

int name_cache_prepare(struct name_cache *cache, const char *store, uint64_t end_ns)
{
	uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	char archive[PATH_MAX + sizeof(STORE_SYMBOLS)];

	if (cache->frames.failed || cache->n_uses >= MAX_USES ||
	    cache->frames.places.count > MAX_PLACES) {
		name_cache_done(cache);
		malloc_trim(0);
	}
	if (cache->n_uses++ == 0 && frame_table_init(&cache->frames) < 0)
		return -ENOMEM;
	cache->frames.search.is_lean = true;
	snprintf(archive, sizeof(archive), "%s/" STORE_SYMBOLS, store);
	symbol_search_add(&cache->frames.search, archive);

	if (end_ns + lateness_ns[LATE_JIT] > cache->searched_ns || now_ns < cache->searched_ns) {
		forget_unsettled(&cache->frames);
		cache->searched_ns = now_ns;
	}
	return 0;
}
