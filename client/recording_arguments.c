/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "recording_arguments.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

/* What getopt_long() gives for the table's first option. */
#define FIRST_VALUE 0x2000

static void add_long(struct recording_arguments *arguments, size_t *count, struct option option)
{
	assert(*count + 1 < MAX_RECORDING_ARGUMENTS);
	arguments->long_options[(*count)++] = option;
}

void recording_arguments_init(struct recording_arguments *arguments, const char *own_short,
			      const struct option *own_long)
{
	size_t count = 0;
	char *letters;

	*arguments = (struct recording_arguments){};
	recording_options_init(&arguments->options);
	letters = stpcpy(arguments->short_options, own_short);
	for (; own_long->name; own_long++)
		add_long(arguments, &count, *own_long);

	for (const struct recording_option *option = recording_option_table; option->key;
	     option++) {
		int has_arg = !option->argument ? no_argument :
			      option->implied	? optional_argument :
						  required_argument;
		int value = FIRST_VALUE + (int)(option - recording_option_table);

		add_long(arguments, &count, (struct option){ option->key, has_arg, NULL, value });
		if (option->alias)
			add_long(arguments, &count,
				 (struct option){ option->alias, has_arg, NULL, value });
		/* has_arg happens to be the number of colons that mean the same. */
		if (option->letter)
			letters += sprintf(letters, "%c%.*s", option->letter, has_arg, "::");
	}
}

void recording_arguments_done(struct recording_arguments *arguments)
{
	recording_options_done(&arguments->options);
}

static const struct recording_option *option_for(int value)
{
	if (value >= FIRST_VALUE)
		return &recording_option_table[value - FIRST_VALUE];
	for (const struct recording_option *option = recording_option_table; option->key; option++)
		if (option->letter == value)
			return option;
	return NULL;
}

int recording_arguments_next(struct recording_arguments *arguments, int argc, char **argv,
			     struct error *err)
{
	for (;;) {
		int value = getopt_long(argc, argv, arguments->short_options,
					arguments->long_options, NULL);
		const struct recording_option *option = option_for(value);

		if (value == -1 && recording_options_check(&arguments->options, err) < 0)
			return '!';
		if (!option)
			return value;
		if (recording_options_set(&arguments->options, option,
					  optarg		  ?:
						  option->implied ?:
								    "yes",
					  err) < 0)
			return '!';
	}
}

void recording_arguments_print_help(void)
{
	puts("Recording:");
	for (const struct recording_option *option = recording_option_table; option->key;
	     option++) {
		char letter[] = { '-', option->letter, ',', '\0' }, usage[64];

		snprintf(usage, sizeof(usage), "%3s --%s%s%s%s", option->letter ? letter : "",
			 option->key, option->implied ? "[=" : " ", option->argument ?: "",
			 option->implied ? "]" : "");
		printf("  %-28s %s\n", usage, option->help);
	}
}
