# SPDX-License-Identifier: LGPL-2.1-or-later
# "make check" runs the unit tests, which need no privilege. scripts/test adds tests/system.

EXTRA_DIST += tests/bench tests/interop tests/system tests/conftest.py tests/harness setup.cfg

if WITH_CMOCKA
# Each program is built from the .c file of its name.
check_PROGRAMS += \
	tests/unit/test_base \
	tests/unit/test_bucket_layout \
	tests/unit/test_compressor \
	tests/unit/test_counter_series \
	tests/unit/test_cpu_budget \
	tests/unit/test_event_syntax \
	tests/unit/test_jit_names \
	tests/unit/test_machines \
	tests/unit/test_mapped_file \
	tests/unit/test_memory_map \
	tests/unit/test_opener \
	tests/unit/test_pacer \
	tests/unit/test_processes \
	tests/unit/test_reader \
	tests/unit/test_recovery \
	tests/unit/test_retention \
	tests/unit/test_rings \
	tests/unit/test_stack_gaps \
	tests/unit/test_stack_memory \
	tests/unit/test_segmenter \
	tests/unit/test_symbol_archive \
	tests/unit/test_unwind \
	tests/unit/test_unwind_table \
	tests/unit/test_wall_time

machine_model = tests/unit/machine_model.c tests/unit/machine_model.h
tests_unit_test_counter_series_SOURCES = tests/unit/test_counter_series.c $(machine_model)
tests_unit_test_event_syntax_SOURCES = tests/unit/test_event_syntax.c $(machine_model)
tests_unit_test_machines_SOURCES = tests/unit/test_machines.c $(machine_model)
tests_unit_test_opener_SOURCES = tests/unit/test_opener.c daemon/recorder/opener_channel.c \
	daemon/recorder/opener_child.c daemon/recorder/privileged_opener.c
tests_unit_test_cpu_budget_SOURCES = tests/unit/test_cpu_budget.c daemon/recorder/cpu_budget.c

tests_unit_test_segmenter_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=disk_io_run
tests_unit_test_symbol_archive_LDFLAGS = $(AM_LDFLAGS) -Wl,--export-dynamic-symbol=exported_jump

TESTS = $(check_PROGRAMS)
LDADD += $(CMOCKA_LIBS)
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = export CMOCKA_MESSAGE_OUTPUT=TAP srcdir='$(abs_srcdir)';
endif

noinst_HEADERS = tests/unit/made_segment.h tests/unit/scratch.h tests/unit/testing.h

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +

# Drivers for the system tests.
noinst_PROGRAMS += tests/tools/unwind_steps
tests_tools_unwind_steps_SOURCES = \
	tests/tools/process_space.c \
	tests/tools/process_space.h \
	tests/tools/stepper.c \
	tests/tools/stepper.h \
	tests/tools/unwind_steps.c

noinst_PROGRAMS += tests/tools/replay
tests_tools_replay_SOURCES = \
	client/child.c \
	tests/tools/large_host.c \
	tests/tools/large_host.h \
	tests/tools/replay.c \
	tests/tools/tape.c \
	tests/tools/tape.h
tests_tools_replay_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=close,--wrap=ioctl,--wrap=ppoll \
	-Wl,--wrap=cpu_list_read,--wrap=ring_map,--wrap=sampler_revive_cpus
