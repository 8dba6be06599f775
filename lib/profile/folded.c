/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/folded.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"

#define OUTPUT_CHUNK_BYTES (64 * KIB)

/* Frames that differ only in binary or line print alike, and then their stacks make one line. */
struct folder {
	const struct profile *profile;
	struct interner words; /* names as they are printed */
	uint32_t *frame_words;
	uint32_t *word_uses; /* by how many frames */
	struct interner lines; /* the runs with a word of several frames, each with its sum */
	const char *thread; /* of the last line */
	uint32_t thread_word;
	uint32_t *line;
	bool line_may_recur;
	size_t line_length, line_capacity;
	struct buffer text;
};

static void folder_done(struct folder *folder)
{
	interner_done(&folder->words);
	interner_done(&folder->lines);
	free(folder->frame_words);
	free(folder->word_uses);
	free(folder->line);
	buffer_done(&folder->text);
}

static int find_word(struct folder *folder, const char *name, uint32_t *ret)
{
	_cleanup_free_ char *text = text_printable(*name ? name : "[unnamed]");
	struct interned *word;

	for (char *p = text; p && (p = strchr(p, ';'));)
		*p = ':';
	word = text ? interner_add(&folder->words, text, strlen(text)) : NULL;
	if (!word)
		return -ENOMEM;
	*ret = word->index;
	return 0;
}

static int name_frames(struct folder *folder)
{
	const struct frame_table *table = folder->profile->frames;
	int r = 0;

	folder->frame_words = calloc(table->frames.count, sizeof(*folder->frame_words));
	folder->word_uses = calloc(table->frames.count, sizeof(*folder->word_uses));
	if (!folder->frame_words || !folder->word_uses)
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < table->frames.count; i++) {
		r = find_word(folder, frame_table_get(table, i)->function, &folder->frame_words[i]);
		folder->word_uses[folder->frame_words[i]]++;
	}
	return r;
}

static int spell_line(struct folder *folder, const struct profile_key *key)
{
	struct stack stack = profile_stack(key);
	int r = 0;

	if (array_reserve(folder->line, folder->line_capacity, stack.depth + 1) < 0)
		return -ENOMEM;
	folder->line_length = stack.depth + 1;
	folder->line_may_recur = false;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t word = folder->frame_words[stack.frames[i]];

		folder->line[stack.depth - i] = word;
		folder->line_may_recur |= folder->word_uses[word] > 1;
	}
	if (folder->thread != key->thread)
		r = find_word(folder, key->thread, &folder->thread_word);
	folder->thread = key->thread;
	folder->line[0] = folder->thread_word;
	return r;
}

static int print_line(struct folder *folder, const uint32_t *words, size_t count, uint64_t value,
		      FILE *out)
{
	struct buffer *text = &folder->text;
	size_t size = 32;
	char *end;

	for (size_t i = 0; i < count; i++)
		size += folder->words.items[words[i]]->size + 1;
	end = buffer_reserve(text, size);
	if (!end)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct interned *word = folder->words.items[words[i]];

		end = mempcpy(end, word->key, word->size);
		*end++ = i + 1 < count ? ';' : ' ';
	}
	end += sprintf(end, "%" PRIu64 "\n", value);
	text->size = end - (char *)text->data;
	if (text->size >= OUTPUT_CHUNK_BYTES) {
		fwrite(text->data, 1, text->size, out);
		text->size = 0;
	}
	return 0;
}

static int add_line(struct folder *folder, uint64_t value, FILE *out)
{
	uint64_t *sum;

	if (!folder->line_may_recur)
		return print_line(folder, folder->line, folder->line_length, value, out);
	sum = interned_value(interner_add(&folder->lines, folder->line,
					  folder->line_length * sizeof(*folder->line)));
	if (!sum)
		return -ENOMEM;
	*sum += value;
	return 0;
}

int folded_write(const struct profile *profile, bool by_period, FILE *out)
{
	_cleanup_(folder_done) struct folder folder = { .profile = profile,
							.lines.value_size = sizeof(uint64_t) };
	int r = name_frames(&folder);

	for (size_t i = 0; r == 0 && i < profile_count(profile); i++) {
		struct amount amount = profile_amount(profile, i);

		r = spell_line(&folder, profile_key(profile, i)) ?:
			    add_line(&folder, by_period ? amount.period : amount.samples, out);
	}
	for (size_t i = 0; r == 0 && i < folder.lines.count; i++) {
		struct interned *line = folder.lines.items[i];

		r = print_line(&folder, interned_key(line), line->size / sizeof(uint32_t),
			       *(uint64_t *)interned_value(line), out);
	}
	if (folder.text.size > 0)
		fwrite(folder.text.data, 1, folder.text.size, out);
	return r;
}
