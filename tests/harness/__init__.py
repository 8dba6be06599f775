# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the system tests, the interop tests and the benchmarks share."""
