/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* demangle.h: C++ and Rust names as people wrote them. */
#pragma once

/* Without parameters or hash, as perf shows it. The caller frees it. NULL if it is not mangled. */
char *demangle(const char *name);
