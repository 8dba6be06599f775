/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/word_matcher.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

#define POSITION_BITS (WORD_MATCHER_WINDOW_BITS - 3)

static inline size_t count_equal(const uint64_t *words, size_t from, size_t end, size_t distance)
{
	size_t i = from;

	while (i < end && words[i] == words[i - distance])
		i++;
	return i - from;
}

/* How many of their last bytes two words have in common, up to 7. */
static inline size_t common_tail_bytes(const uint64_t *word, size_t distance)
{
	return __builtin_clzll(htole64(*word ^ *(word - distance)) | 1) / 8;
}

/* And how many of their first. */
static inline size_t common_head_bytes(const uint64_t *word, size_t distance)
{
	return __builtin_ctzll(htole64(*word ^ *(word - distance)) | UINT64_C(1) << 63) / 8;
}

/*
 * Whether only this word interrupts a match, as a time or a sampled address does, or a tracepoint's
 * field, which lies half a word further on.
 */
static inline bool match_resumes(const uint64_t *word, size_t distance)
{
	const uint64_t *earlier = word - distance;

	return distance && word[1] == earlier[1] && word[2] == earlier[2] &&
	       (common_tail_bytes(word, distance) >= 4 || common_head_bytes(word, distance) >= 4);
}

/* Where the interruptions recur, the last record matches too, and its time is closer. */
static inline bool is_periodic(const uint64_t *words, size_t i, size_t end, size_t period,
			       size_t distance)
{
	return period > 2 && period < distance &&
	       common_tail_bytes(words + i, period) > common_tail_bytes(words + i, distance) &&
	       count_equal(words, i + 1, end, period) >= period - 1;
}

/* The distance to the word's last occurrence under this key, or 0. */
static inline size_t look_up(struct word_matcher *m, size_t i, uint64_t key)
{
	uint64_t hash = key * UINT64_C(0x9e3779b97f4a7c15);
	uint32_t *slot = &m->table[hash >> (64 - WORD_MATCHER_TABLE_BITS)];
	/* More of the hash lies above the position, and spares a look at another key's word. */
	uint32_t tag = hash >> 32 << POSITION_BITS;
	size_t earlier = *slot ^ tag;

	*slot = tag | i;
	m->n_look_ups++;
	/* A slot left by an older frame does no harm: the words are compared. */
	return earlier < i && m->window[earlier] == m->window[i] ? i - earlier : 0;
}

/* A frame with its caller promises a longer match than the frame alone. */
static inline size_t search(struct word_matcher *m, size_t i)
{
	const uint64_t *word = m->window + i;

	return look_up(m, i, word[0] + word[1] * 0x1234567) ?: look_up(m, i, word[0]);
}

/* A record's header matches the latest of its size, but the match that follows may have it too. */
static inline bool takes_in(const ZSTD_Sequence *last, const uint64_t *words, size_t i,
			    size_t distance)
{
	return last->matchLength == 2 * 8 && last->litLength == 0 && i >= distance + 2 &&
	       count_equal(words, i - 2, i, distance) == 2;
}

/* The series that has a period's first word at this place, or NULL. */
static inline const struct word_series *series_at(struct word_matcher *m, size_t i)
{
	for (; unlikely(m->next_series < m->n_series); m->next_series++) {
		const struct word_series *series = &m->series[m->next_series];

		if (i < series->end)
			return i >= series->first && (i - series->first) % series->period == 0 ?
				       series :
				       NULL;
	}
	return NULL;
}

/* One sequence for each whole period from word i on, as far as the limit. Returns how many. */
static size_t match_series(const uint64_t *words, size_t i, size_t limit, size_t period,
			   ZSTD_Sequence *out, size_t *spent)
{
	size_t count = 0, bytes = *spent;

	for (; i + period <= limit && bytes <= WORD_MATCHER_BUDGET_BYTES; i += period) {
		size_t literals = 8 - common_tail_bytes(words + i, period);

		out[count++] = (ZSTD_Sequence){ .offset = 8 * period,
						.litLength = literals,
						.matchLength = 8 * period - literals };
		bytes += literals + SEQUENCE_MAX_BYTES;
	}
	*spent = bytes;
	return count;
}

size_t word_matcher_find(struct word_matcher *m, size_t from, size_t limit)
{
	size_t i = from / 8, end = limit / 8, spent = SEQUENCE_MAX_BYTES + 3 * 8;
	ZSTD_Sequence *out = m->sequences;
	const uint64_t *words = m->window;
	size_t count = 0, covered = i, length = 0;
	size_t distance = m->distance <= i ? m->distance : 0;

	while (i + 2 < end) {
		size_t found, first, tail_bytes, head_bytes = 0;
		const struct word_series *series;

		if (unlikely(spent + 8 * (i - covered) > WORD_MATCHER_BUDGET_BYTES)) {
			end = i;
			break;
		}
		if (i == covered && (series = series_at(m, i)) &&
		    (found = match_series(words, i, MIN(series->end, end), series->period,
					  out + count, &spent))) {
			count += found;
			distance = series->period;
			length = distance - 1;
			covered = i += found * distance;
			continue;
		}
		if (match_resumes(words + i, distance)) {
			if (is_periodic(words, i, end, length + 1, distance))
				distance = length + 1;
			/* The last match ends at this word, and can take in its unchanged half. */
			if (count && i == covered && out[count - 1].offset == 8 * distance &&
			    words[i] != words[i - distance] &&
			    common_head_bytes(words + i, distance) >= 4)
				out[count - 1].matchLength += head_bytes = 4;
			i++;
		} else if ((found = search(m, i))) {
			distance = found;
		} else {
			i++;
			continue;
		}

		length = count_equal(words, i, end, distance);
		if (i == covered && count && takes_in(out + count - 1, words, i, distance)) {
			count--;
			covered -= 2;
		}
		for (first = MAX(covered, distance);
		     i > first && words[i - 1] == words[i - 1 - distance]; i--)
			length++;
		tail_bytes = i > first ? common_tail_bytes(words + i - 1, distance) : 0;
		out[count++] = (ZSTD_Sequence){
			.offset = 8 * distance,
			.litLength = 8 * (i - covered) - head_bytes - tail_bytes,
			.matchLength = 8 * length + tail_bytes,
		};

		spent += out[count - 1].litLength + SEQUENCE_MAX_BYTES;
		covered = i += length;
	}
	out[count++] = (ZSTD_Sequence){ .litLength = 8 * (end - covered) };
	m->distance = distance;
	m->n_matches += m->n_sequences = count;
	m->block_size = 8 * end - from;
	return 8 * end;
}

size_t word_matcher_produce(void *state, ZSTD_Sequence *out, size_t out_capacity,
			    _unused_ const void *block, size_t block_size,
			    _unused_ const void *dictionary, _unused_ size_t dictionary_size,
			    _unused_ int level, _unused_ size_t window_size)
{
	const struct word_matcher *m = state;

	if (out_capacity < m->n_sequences || block_size != m->block_size)
		return ZSTD_SEQUENCE_PRODUCER_ERROR;
	memcpy(out, m->sequences, m->n_sequences * sizeof(*out));
	return m->n_sequences;
}
