# SPDX-License-Identifier: LGPL-2.1-or-later
"""The fuzz targets' seeds and runner. See scripts/fuzz."""
