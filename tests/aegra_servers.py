"""Real Aegra processes on loopback that serve examples/aegra, and a client that counts their payments."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from tests.postgres_server import free_port
from tests.world import step

CONFIG = Path(__file__).parents[1] / "examples/aegra/aegra.json"
PAYDAY = CONFIG.with_name("payday.py").read_text()
APPROVE = {"decision": "approve"}


class Server:
    def __init__(self, process, client, folder):
        self.process, self.client, self.folder = process, client, folder

    def start(self, *amounts, plan_file=False):
        """A new thread, paused before the first of these payments. It pays to its own id."""
        thread = str(uuid.uuid4())
        steps = [step(f"pay{amount}", "pay", to=thread, amount=amount) for amount in amounts]
        program = {"plan": PAYDAY, "inputs": {"owed": {thread: amounts}}}
        given = {"plan": {"steps": steps, "answer": "done"}} if plan_file else program
        self.run(thread, input=given).raise_for_status()
        return thread

    def run(self, thread, **request):
        return self.client.post(f"/threads/{thread}/runs/wait", json={"assistant_id": "payments", **request})

    def state(self, thread):
        return self.client.get(f"/threads/{thread}/state").raise_for_status().json()

    def status(self, thread):
        return self.client.get(f"/threads/{thread}").raise_for_status().json()["status"]

    def approval(self, thread):
        """The command that approves the open question, and no later one."""
        (question,) = self.state(thread)["interrupts"]
        return {"resume": {question["id"]: APPROVE}}

    def paid(self, thread):
        lines = (self.folder / "payments.txt").read_text().splitlines()
        return [int(amount) for to, amount in map(str.split, lines) if to == thread]


@contextmanager
def two_servers(url):
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        folder = Path(name)
        (folder / "payments.txt").touch()
        # One after the other, since the first makes the tables.
        yield [running.enter_context(_server(url, folder)) for _ in range(2)]


@contextmanager
def _server(url, folder):
    port = free_port()
    log = folder / f"{port}.log"
    command = [sys.executable, "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1", "--port", str(port)]
    settings = {**os.environ, "DATABASE_URL": url, "AEGRA_CONFIG": str(CONFIG), "OTEL_TARGETS": ""}
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=settings, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while not _is_up(client):
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield Server(process, client, folder)
        finally:
            process.kill()


def _is_up(client):
    with suppress(httpx.ConnectError):
        return client.get("/live").is_success


def double_resume(servers, *, by_id):
    """Send one approval to both servers at once, and then finish the thread. Returns counts."""
    first, second = servers
    # A bare answer that arrives late rightly serves the next question, so only one by id is tried with two.
    amounts = [1, 2] if by_id else [1]
    thread = first.start(*amounts)
    command = first.approval(thread) if by_id else {"resume": APPROVE}
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda server: server.run(thread, command=command), servers))
    paid = first.paid(thread)
    if by_id and second.status(thread) == "interrupted":
        second.run(thread, command=second.approval(thread))
    sound = (second.state(thread)["values"]["status"], second.status(thread)) == ("completed", "idle")
    return Counter(
        pairs=1,
        both_accepted=all(reply.is_success for reply in replies),
        repeated=paid.count(1) > 1,
        lost=1 not in paid,
        unapproved=2 in paid,
        left_unsound=not sound,
    )
