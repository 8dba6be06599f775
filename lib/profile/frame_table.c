/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/frame_table.h"

#include <errno.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "profile/demangle.h"
#include "profile/jit_map.h"
#include "profile/source_lines.h"
#include "symbols/symbol_table.h"

#define MAX_INLINE_DEPTH 64

const char *frame_table_text(struct frame_table *table, const char *text)
{
	const char *interned = interner_add_text(&table->strings, text);

	table->failed |= !interned;
	return interned ?: "";
}

static const char *intern_demangled(struct frame_table *table, const char *name)
{
	_cleanup_free_ char *plain = demangle(name);

	return frame_table_text(table, plain ?: name);
}

/* The struct is the key, so its padding must be zero too. */
static uint32_t intern_frame(struct frame_table *table, const struct frame *frame)
{
	struct interned *item = interner_add(&table->frames, frame,
					     offsetof(struct frame, named) + sizeof(frame->named));

	table->failed |= !item;
	return item ? item->index : FRAME_UNKNOWN;
}

int frame_table_init(struct frame_table *table)
{
	*table = (struct frame_table){
		.binaries.value_size = sizeof(struct binary),
		.places.value_size = sizeof(uint32_t),
	};
	intern_frame(table, &(struct frame){ .function = frame_table_text(table, "[unknown]"),
					     .marker = MARKER_UNNAMED });
	return table->failed ? -ENOMEM : 0;
}

void frame_table_done(struct frame_table *table)
{
	for (size_t i = 0; i < table->binaries.count; i++)
		binary_done(frame_table_binary_at(table, i));
	interner_done(&table->binaries);
	interner_done(&table->frames);
	interner_done(&table->places);
	interner_done(&table->strings);
	symbol_homes_done(&table->homes);
	symbol_search_done(&table->search);
}

static const char *find_home(struct frame_table *table, const char *archive,
			     const struct build_id *id)
{
	const char *home = NULL;

	if (archive && id->size > 0)
		table->failed |= symbol_homes_find(&table->homes, archive, id, &home) < 0;
	return home;
}

struct binary *frame_table_binary(struct frame_table *table, enum binary_kind kind,
				  const char *path, const struct build_id *id, const char *archive)
{
	const struct __attribute__((packed)) {
		const char *path, *home;
		struct build_id id;
		uint8_t kind;
	} key = { frame_table_text(table, path), find_home(table, archive, id), *id, kind };
	struct binary *binary = interned_value(interner_add(&table->binaries, &key, sizeof(key)));
	const char *slash = strrchr(path, '/');

	table->failed |= !binary;
	if (binary && !binary->path)
		*binary = (struct binary){
			.kind = kind,
			.number = table->binaries.count,
			.path = key.path,
			.name = frame_table_text(table, slash ? slash + 1 : path),
			.id = *id,
			.home = key.home,
		};
	return binary;
}

uint32_t frame_table_add(struct frame_table *table, const struct binary *binary,
			 const char *function)
{
	return intern_frame(table, &(struct frame){ .function = frame_table_text(table, function),
						    .binary = binary,
						    .named = true });
}

/*
 * After a call that never returns, the return address lies in the next function. The byte before
 * is right, except at a signal trampoline, which is returned to without having been called.
 */
static bool find_symbol(const struct symbol_table *symbols, uint64_t position, bool is_return,
			struct symbol *ret)
{
	bool found = symbol_table_find(symbols, position, ret);
	struct symbol before;

	/*
	 * Nothing runs in the padding before the kernel's functions, so it can only be returned to.
	 */
	if (found && ret->name)
		is_return |= text_after(ret->name, "__cfi_") || text_after(ret->name, "__pfx_");
	if (!is_return || (found && ret->start < position) ||
	    !symbol_table_find(symbols, position - 1, &before) ||
	    (found && ret->name && !before.name))
		return found;
	*ret = before;
	return true;
}

static struct frame name_position(struct frame_table *table, struct binary *binary,
				  uint64_t position, bool is_return)
{
	const struct symbol_table *symbols = binary_symbols(binary, &table->search);
	struct frame frame = { .binary = binary, .marker = MARKER_UNNAMED };
	struct symbol symbol = {};
	char name[PERF_MAP_NAME_MAX];

	table->failed |= binary->short_of_memory;
	frame.named = symbols && find_symbol(symbols, position, is_return, &symbol);
	if (binary->jit && jit_map_find(binary->jit, position - is_return, name)) {
		frame.named = true;
		symbol.name = name;
	}
	frame.position = symbol.start;
	if (symbol.name) {
		frame.function = intern_demangled(table, symbol.name);
		frame.marker =
			frame_is_kernel(&frame) ? context_marker_of(symbol.name) : MARKER_NONE;
		return frame;
	}
	if (frame.named)
		snprintf(name, sizeof(name), "%.255s+0x%" PRIx64, binary->name,
			 symbol_table_address(symbols, symbol.start));
	else
		snprintf(name, sizeof(name), binary->name[0] == '[' ? "%.255s" : "[%.255s]",
			 binary->name);
	frame.function = frame_table_text(table, name);
	return frame;
}

static uint32_t resolve(struct frame_table *table, struct binary *binary, uint64_t position,
			bool is_return)
{
	struct frame frame = name_position(table, binary, position, is_return);
	struct source_lines *lines = binary->symbols ? binary_lines(binary, &table->search) : NULL;
	struct source_place places[MAX_INLINE_DEPTH];
	size_t count = 0;

	if (lines)
		count = source_lines_find(
			lines, symbol_table_address(binary->symbols, position - is_return), places,
			ARRAY_SIZE(places));
	if (count == 0)
		return intern_frame(table, &frame);

	while (count-- > 0) {
		const struct source_place *place = &places[count];

		/* The outermost keeps its symbol's name, if it has one. */
		if (place->function && (frame.inlined_into || frame.marker == MARKER_UNNAMED))
			frame.function = intern_demangled(table, place->function);
		frame.file = place->file ? frame_table_text(table, place->file) : NULL;
		frame.line = place->line;
		frame.inlined_into = intern_frame(table, &frame);
	}
	return frame.inlined_into;
}

uint32_t frame_table_find(struct frame_table *table, struct binary *binary, uint64_t position,
			  bool is_return)
{
	const uint64_t key[] = { (uintptr_t)binary + is_return, position };
	uint32_t *frame = interned_value(interner_add(&table->places, key, sizeof(key)));

	table->failed |= !frame;
	if (frame && *frame == FRAME_UNKNOWN)
		*frame = resolve(table, binary, position, is_return);
	return frame ? *frame : FRAME_UNKNOWN;
}

void frame_table_forget(struct frame_table *table, struct binary *binary)
{
	symbol_table_free(take_ptr(binary->symbols));
	binary->searched_symbols = false;
	for (size_t i = 0; i < table->places.count; i++) {
		const uint64_t *key = interned_key(table->places.items[i]);

		if (key[0] - (uintptr_t)binary <= 1)
			*(uint32_t *)interned_value(table->places.items[i]) = FRAME_UNKNOWN;
	}
}
