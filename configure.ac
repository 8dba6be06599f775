# SPDX-License-Identifier: LGPL-2.1-or-later
AC_PREREQ([2.69])
AC_INIT([perfkeep], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax dist-xz no-dist-gzip -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
AC_PROG_AWK
AC_PROG_RANLIB
AM_PROG_AR
AC_SYS_LARGEFILE

# One set of flags serves every program: --as-needed drops the libraries that it does not call.
PKG_CHECK_MODULES([DEPS], [
	json-c >= 0.15
	libdw
	libelf
	liblzma
	libprotobuf-c
	libsystemd >= 247
	liburing >= 2.0
	libxxhash >= 0.8
	libzstd >= 1.5.4
	zlib
])
# These are for perfkeep-exportd alone.
PKG_CHECK_MODULES([HTTP], [libcrypto >= 3.0 libcurl >= 7.87 libmicrohttpd])
# libpfm4 is loaded only when a name needs it, so its header is enough.
AC_CHECK_HEADER([perfmon/pfmlib.h], [], [AC_MSG_ERROR([the headers of libpfm4 are missing])])
AC_SEARCH_LIBS([cplus_demangle], [iberty], [], [AC_MSG_ERROR([libiberty is missing])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing])])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing])])

AC_CANONICAL_HOST
AC_ARG_WITH([off-cpu],
	[AS_HELP_STRING([--without-off-cpu], [leave out --off-cpu, which needs libbpf, clang and bpftool])],
	[], [AS_CASE([$host_cpu], [x86_64 | aarch64], [with_off_cpu=yes], [with_off_cpu=no])])
AS_IF([test "$with_off_cpu" != no], [
	# It is loaded only when it is needed, so its headers are enough.
	PKG_CHECK_MODULES([LIBBPF], [libbpf >= 1.0])
	AC_CHECK_PROG([CLANG], [clang], [clang])
	AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin])
	AS_IF([test -z "$CLANG" || test -z "$BPFTOOL"],
		[AC_MSG_ERROR([clang or bpftool is missing; see --without-off-cpu])])
	AC_DEFINE([WITH_OFF_CPU], [1], [Whether the off-CPU programs are built.])
])
AM_CONDITIONAL([WITH_OFF_CPU], [test "$with_off_cpu" != no])

AC_ARG_WITH([cmocka], [AS_HELP_STRING([--without-cmocka], [leave out the unit tests])])
AS_IF([test "$with_cmocka" != no], [PKG_CHECK_MODULES([CMOCKA], [cmocka])])
AM_CONDITIONAL([WITH_CMOCKA], [test "$with_cmocka" != no])

AC_ARG_WITH([scdoc], [AS_HELP_STRING([--without-scdoc], [leave out the man pages])])
AS_IF([test "$with_scdoc" != no], [
	AC_CHECK_PROG([SCDOC], [scdoc], [scdoc])
	AS_IF([test -z "$SCDOC"], [AC_MSG_ERROR([scdoc is missing; see --without-scdoc])])
])
AM_CONDITIONAL([WITH_SCDOC], [test "$with_scdoc" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
