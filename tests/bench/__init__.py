# SPDX-License-Identifier: LGPL-2.1-or-later
"""Benchmarks. Each rows_*.py has a table ROWS; tests/bench/run runs them."""
