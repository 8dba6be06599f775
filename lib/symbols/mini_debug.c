/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "symbols/elf_file.h"
#include "symbols/file_window.h"

/* Room for half a million symbols. The decoder touches no more memory than it puts out. */
#define MAX_OUTPUT_BYTES (64 * MIB)
#define MAX_DECODER_BYTES (80 * MIB)

static int decompress(lzma_stream *stream, struct file_window *input, int fd)
{
	uint8_t output[16 * KIB];
	lzma_ret result = LZMA_OK;

	while (result == LZMA_OK && stream->total_out + stream->total_in <= MAX_OUTPUT_BYTES) {
		int r;

		if (stream->avail_in == 0) {
			struct cursor c =
				file_window_at(input, stream->total_in, FILE_WINDOW_BYTES);

			stream->next_in = c.next;
			stream->avail_in = cursor_left(&c);
		}
		stream->next_out = output;
		stream->avail_out = sizeof(output);
		result = lzma_code(stream, LZMA_RUN);
		r = file_write_all(fd, output, sizeof(output) - stream->avail_out);
		if (r < 0)
			return r;
	}
	if (result == LZMA_MEM_ERROR)
		return -ENOMEM;
	return result == LZMA_STREAM_END ? 0 : input->error ?: -EBADMSG;
}

int mini_debug_open(const struct elf_file *binary)
{
	const Elf64_Shdr *section = elf_file_section(binary, MINI_DEBUG_SECTION);
	_cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	_cleanup_close_ int fd = -1;
	struct file_window input;

	if (!section)
		return -ENOENT;
	fd = memfd_create("mini-debug", MFD_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	if (lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0) != LZMA_OK)
		return -ENOMEM;
	file_window_init(&input, binary->fd, section->sh_offset, section->sh_size);
	return decompress(&stream, &input, fd) ?: take_fd(fd);
}
