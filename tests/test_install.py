"""A wheel, and an install from a git URL, each run the demo outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.openai_server import all_roles
from tests.world import step

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(source, tmp_path, openai_server):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / "bin"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    target = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(programs / "pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", target)
    openai_server.replies = all_roles("predefined", step("r", "refund_order", order_id=7077))
    options = ["--model", "openai:some-model", "--base-url", openai_server.url, "--json"]
    out = json.loads(run(programs / "planroute", "demo", *options, cwd=tmp_path))
    assert out["status"] == "completed" and out["outputs"]["r"]["amount"] == 34.5
    bare = subprocess.run([programs / "planroute", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert bare.returncode and "`local` extra" in bare.stderr and "Traceback" not in bare.stderr
