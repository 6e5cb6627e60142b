"""Mistakes that are met before a run begins."""

import json
import sys

import pytest


@pytest.mark.parametrize(
    ("args", "cause"), [(["runs", "--last", "x"], "--last"), (["show"], "ID"), (["run", "-z"], "-z")]
)
def test_what_the_parser_refuses_is_one_json_object_too(cli, args, cause):
    ran = cli(*args, "--json")
    assert (ran.code, ran.json["status"]) == (2, None)
    assert cause in ran.json["error"]
    assert cli(*args).out == ""


def test_a_stray_line_from_an_mcp_server_gives_no_traceback(cli, planned, folder, caplog):
    server = {"command": sys.executable, "args": ["-c", "print('Welcome')"]}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"loud": server}}))
    assert cli("run", *planned({"id": "a", "tool": "add"}), "--mcp", "mcp.json").code == 2
    assert caplog.text
    assert "Traceback" not in caplog.text
