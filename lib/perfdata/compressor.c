/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/compressor.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/warm.h"
#include "perfdata/format.h"
#include "perfdata/word_matcher.h"

#define WINDOW_BYTES (UINT64_C(1) << WORD_MATCHER_WINDOW_BITS)
/* perf fails on a record that does not complete a block, so even noise must fit in one. */
#define BLOCK_BYTES (60 * KIB)
/* Our matcher can vouch for a longer one, over which the cost of its code tables is spread. */
#define MATCHED_BLOCK_BYTES (127 * KIB)
/* Several blocks at a time, since the first finds every cache cold. */
#define FLUSH_BYTES (2 * MATCHED_BLOCK_BYTES - 2 * KIB)
#define LARGEST_RECORD_BYTES (64 * KIB)
/* Matching a byte in a cold window costs as much as warming this many. */
#define WARMING_RATIO 32
#define FEW_REPEATS 16

static int configure(struct compressor *c)
{
	bool ours = c->level == COMPRESSOR_LEVEL_DEFAULT;
	const struct {
		ZSTD_cParameter name;
		int value;
	} parameters[] = {
		{ ZSTD_c_compressionLevel, c->level },
		{ ZSTD_c_windowLog, WORD_MATCHER_WINDOW_BITS },
		/* zstd reads our window in place, which is how the matcher sees earlier blocks. */
		{ ZSTD_c_stableInBuffer, true },
		{ ZSTD_c_searchForExternalRepcodes, ZSTD_ps_enable },
		{ ZSTD_c_hashLog, ours ? ZSTD_HASHLOG_MIN : 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		if (ZSTD_isError(ZSTD_CCtx_setParameter(c->zstd, parameters[i].name,
							parameters[i].value)))
			return -EINVAL;
	if (!ours)
		return 0;

	c->matcher = calloc(1, sizeof(*c->matcher));
	if (!c->matcher)
		return -ENOMEM;
	c->matcher->window = (const uint64_t *)c->window;

	ZSTD_registerSequenceProducer(c->zstd, c->matcher, word_matcher_produce);
	return 0;
}

int compressor_init(struct compressor *c, int level, struct buffer *out)
{
	*c = (struct compressor){
		.out = out,
		.level = level,
		.window = malloc(WINDOW_BYTES),
		.zstd = ZSTD_createCCtx(),
	};
	if (!c->window || !c->zstd)
		return -ENOMEM;
	compressor_reset(c);
	return configure(c);
}

void compressor_done(struct compressor *c)
{
	ZSTD_freeCCtx(c->zstd);
	free(c->matcher);
	free(c->window);
}

/* Whether the records of late have mostly repeated the one before. */
static bool is_flood(const struct compressor *c)
{
	return c->matcher && c->matcher->n_look_ups < c->matcher->n_matches / 8;
}

static void forget_series(struct compressor *c)
{
	if (c->matcher)
		c->matcher->n_series = c->matcher->next_series = 0;
}

void compressor_reset(struct compressor *c)
{
	forget_series(c);
	ZSTD_CCtx_reset(c->zstd, ZSTD_reset_session_only);
	/* A flood's literals are the low bytes of times: noise, which Huffman coding only slows. */
	ZSTD_CCtx_setParameter(c->zstd, ZSTD_c_literalCompressionMode,
			       is_flood(c) ? ZSTD_ps_disable : ZSTD_ps_auto);
	c->flushed = 0;
	c->next = c->window;
	c->flush_at = c->next + FLUSH_BYTES;
}

static void compress_block(struct compressor *c, size_t end, ZSTD_EndDirective directive)
{
	struct perf_event_header header = { .type = PERFDATA_RECORD_COMPRESSED };
	ZSTD_inBuffer in = { .src = c->window, .size = end, .pos = c->flushed };
	ZSTD_outBuffer out = {
		.size = MIN(sizeof(header) + ZSTD_compressBound(end - c->flushed) + 32, UINT16_MAX),
		.pos = sizeof(header),
	};

	c->flushed = end;
	out.dst = buffer_reserve(c->out, out.size);
	if (!out.dst || ZSTD_compressStream2(c->zstd, &out, &in, directive) != 0) {
		c->out->failed = true;
		return;
	}
	header.size = out.pos;
	memcpy(out.dst, &header, sizeof(header));
	c->out->size += out.pos;
}

void compressor_expect_repeats(struct compressor *c, size_t count, size_t size, size_t offset)
{
	struct word_matcher *m = c->matcher;
	size_t start = c->next - c->window;

	if (m && count >= FEW_REPEATS && m->n_series < ARRAY_SIZE(m->series))
		m->series[m->n_series++] = (struct word_series){
			.first = (start + offset) / 8,
			.end = (start + count * size) / 8,
			.period = size / 8,
		};
}

static void prepare_matcher(struct compressor *c, size_t used)
{
	if (!is_flood(c) && used - c->flushed > c->flushed / WARMING_RATIO) {
		warm_now(c->matcher->table, sizeof(c->matcher->table));
		warm_now(c->window, used);
	}
	c->matcher->n_look_ups = c->matcher->n_matches = 0;
}

void compressor_flush(struct compressor *c)
{
	size_t used = c->next - c->window;
	/* A flood has no use for older records, and is quicker in the part that is still cached. */
	bool full = used + FLUSH_BYTES + LARGEST_RECORD_BYTES > WINDOW_BYTES ||
		    (c->next >= c->flush_at && is_flood(c));

	if (c->level == COMPRESSOR_LEVEL_NONE) {
		buffer_add(c->out, c->window, used);
		compressor_reset(c);
		return;
	}

	if (c->matcher && c->flushed < used)
		prepare_matcher(c, used);
	while (c->flushed < used) {
		size_t end =
			c->matcher ?
				word_matcher_find(c->matcher, c->flushed,
						  MIN(used, c->flushed + MATCHED_BLOCK_BYTES)) :
				MIN(used, c->flushed + BLOCK_BYTES);

		/* A frame ends with its last data: perf fails on a record that yields none. */
		compress_block(c, end, full && end == used ? ZSTD_e_end : ZSTD_e_flush);
	}
	forget_series(c);
	c->flush_at = c->next + FLUSH_BYTES;
	if (full)
		compressor_reset(c);
}
