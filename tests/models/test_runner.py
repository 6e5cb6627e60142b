import os
import sys
from subprocess import PIPE, Popen

SLOW_ENGINE = """
import time

class Which:
    Plain = dict

def Runner(*args, **options):
    print("at work", flush=True)
    time.sleep(600)
"""


def test_the_models_process_stops_its_work_when_its_caller_has_gone(tmp_path):
    (tmp_path / "mistralrs.py").write_text(SLOW_ENGINE)
    command, env = [sys.executable, "-m", "planroute.models.runner"], os.environ | {"PYTHONPATH": str(tmp_path)}
    with Popen(command, stdin=PIPE, stderr=PIPE, env=env, text=True) as process:
        try:
            print('{"folder": "any", "quant": null}', file=process.stdin, flush=True)
            assert process.stderr.readline() == "at work\n"
            process.stdin.close()
            assert process.wait(30) == 0
        finally:
            process.kill()
