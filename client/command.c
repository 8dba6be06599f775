/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "command.h"

#include <getopt.h>
#include <stdarg.h>

#include "base/json.h"
#include "base/text.h"

void command_warn(const char *format, ...)
{
	_cleanup_free_ char *printable = NULL;
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	printable = text_printable(message);
	fprintf(stderr, "perfkeep: %s\n", printable ? printable : "out of memory");
}

int command_fail(const struct error *err)
{
	command_warn("%s", err->message);
	if (err->remedy[0])
		command_warn("%s", err->remedy);
	return EXIT_FAILURE;
}

int command_misused(const char *name, const struct error *err)
{
	command_fail(err);
	command_warn("see \"perfkeep %s --help\"", name);
	return EXIT_USAGE;
}

int command_refuse(const char *name, const char *format, ...)
{
	struct error err = {};
	va_list args;

	va_start(args, format);
	vsnprintf(err.message, sizeof(err.message), format, args);
	va_end(args);
	return command_misused(name, &err);
}

int command_out_of_memory(void)
{
	command_warn("out of memory");
	return EXIT_FAILURE;
}

int command_bad_option(int result, char **argv)
{
	const char *word = argv[optind - 1];
	const char letter[] = { '-', (char)optopt, '\0' };

	/* Within a cluster such as -gX, optind has not moved on yet. */
	if (optopt > ' ' && optopt < 127 && !text_after(word, "--"))
		word = letter;
	return command_refuse(argv[0], result == ':' ? "%s needs a value" : "unknown option %s",
			      word);
}

int command_print_formatted(const char *json)
{
	if (!json)
		return command_out_of_memory();
	puts(json);
	return EXIT_SUCCESS;
}

int command_print_json(struct json_object *value)
{
	return command_print_formatted(json_format_indented(value));
}
