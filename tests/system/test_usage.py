# SPDX-License-Identifier: LGPL-2.1-or-later
"""The command line as a whole."""

from harness.programs import PERFKEEP, run


def test_no_command_is_wrong_usage() -> None:
    assert "Usage: perfkeep COMMAND" in run(PERFKEEP, status=2).stderr
