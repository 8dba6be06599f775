/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/word_matcher.h"

#include <endian.h>
#include <stdbool.h>

#include "base/macros.h"

static inline uint32_t *slot_for(struct word_matcher *m, const uint64_t *pair)
{
	uint64_t mixed =
		pair[0] * UINT64_C(0x9e3779b97f4a7c15) + pair[1] * UINT64_C(0xc2b2ae3d27d4eb4f);

	return &m->table[mixed >> (64 - WORD_MATCHER_TABLE_BITS)];
}

static inline size_t count_equal(const uint64_t *words, size_t from, size_t end, size_t distance)
{
	size_t i = from;

	while (i < end && words[i] == words[i - distance])
		i++;
	return i - from;
}

/* How many of their last bytes two words have in common, up to 7. */
static inline size_t common_tail_bytes(uint64_t a, uint64_t b)
{
	return __builtin_clzll(htole64(a ^ b) | 1) / 8;
}

/* Whether only the word at i interrupts the last match, as a time or a sampled address does. */
static inline bool match_resumes(const struct word_matcher *m, size_t i)
{
	const uint64_t *word = m->window + i, *earlier = word - m->distance;

	return m->distance && word[1] == earlier[1] && word[2] == earlier[2] &&
	       common_tail_bytes(word[0], earlier[0]) >= 4;
}

static inline size_t look_up(struct word_matcher *m, size_t i)
{
	uint32_t *slot = slot_for(m, m->window + i);
	size_t earlier = *slot;

	*slot = i;
	/* A slot left by an older frame does no harm: the words are compared. */
	return earlier < i && m->window[earlier] == m->window[i] ? i - earlier : 0;
}

static size_t find_sequences(struct word_matcher *m, size_t i, size_t end, ZSTD_Sequence *out)
{
	const uint64_t *words = m->window;
	size_t count = 0, covered = i;

	if (m->distance > i)
		m->distance = 0;
	while (i + 2 < end) {
		size_t distance, length, tail_bytes = 0;

		if (match_resumes(m, i)) {
			distance = m->distance;
			i++;
		} else if (!(distance = look_up(m, i))) {
			i++;
			continue;
		}

		length = count_equal(words, i, end, distance);
		for (; i > MAX(covered, distance) && words[i - 1] == words[i - 1 - distance]; i--)
			length++;
		if (i > MAX(covered, distance))
			tail_bytes = common_tail_bytes(words[i - 1], words[i - 1 - distance]);
		out[count++] = (ZSTD_Sequence){
			.offset = 8 * distance,
			.litLength = 8 * (i - covered) - tail_bytes,
			.matchLength = 8 * length + tail_bytes,
		};
		m->distance = distance;
		covered = i += length;
	}
	out[count++] = (ZSTD_Sequence){ .litLength = 8 * (end - covered) };
	return count;
}

size_t word_matcher_produce(void *state, ZSTD_Sequence *out, size_t out_capacity, const void *block,
			    size_t block_size, _unused_ const void *dictionary,
			    _unused_ size_t dictionary_size, _unused_ int level,
			    _unused_ size_t window_size)
{
	struct word_matcher *m = state;
	size_t offset = (uintptr_t)block - (uintptr_t)m->window;

	if (offset >= 8 * m->window_words || offset % 8 || block_size % 8 ||
	    out_capacity <= block_size / 8)
		return ZSTD_SEQUENCE_PRODUCER_ERROR;
	return find_sequences(m, offset / 8, (offset + block_size) / 8, out);
}
