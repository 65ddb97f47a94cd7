"""Users' text stays text in a terminal."""

import shutil

import pytest
from helpers import run
from test_verifier import clear_pair


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_name_can_command_the_terminal(tmp_path, verifier, faces, capsys, options):
    shutil.copy(clear_pair(verifier, faces)[0], tmp_path / "a\x1b[2J\x9b\u202e.jpg")
    run("faceuq", "rank", tmp_path, "--verifier", verifier, *options)
    with pytest.raises(SystemExit) as failure:
        run("faceuq", "rank", tmp_path / "\x1b[2J", "--verifier", verifier)
    printed = capsys.readouterr().out
    assert "a\\u001b[2J\\u009b\\u202e.jpg" in printed
    assert (printed + str(failure.value)).replace("\n", "").isprintable()
