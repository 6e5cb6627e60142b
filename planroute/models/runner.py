"""The process that holds the embedded model: a line of JSON in, a line of JSON out, until its input ends.

On a CPU, mistral.rs 0.9 never evicts from its cache of prompts, and keeps much of that memory when a model is
dropped. Only the end of a process is sure to free it.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from planroute.state.errors import require


def _read(lines: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        lines.put(line)
    # The caller has gone, and a request may take minutes of every core.
    os._exit(0)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    # The engine logs to stdout.
    os.dup2(2, 1)
    os.environ.setdefault("RUST_LOG", "error")
    mistralrs, runner = require("mistralrs", "local"), None
    lines: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_read, args=(lines,), daemon=True).start()
    while True:
        asked = json.loads(lines.get())
        said: dict[str, Any] = {}
        try:
            if runner is None:
                runner = mistralrs.Runner(mistralrs.Which.Plain(model_id=asked["folder"]), in_situ_quant=asked["quant"])
            else:
                response = runner.send_chat_completion_request(mistralrs.ChatCompletionRequest(**asked))
                first, usage = response.choices[0], response.usage
                text = first.message.content or ""
                said["completion"] = [text, first.finish_reason, usage.prompt_tokens, usage.completion_tokens]
        except ValueError as error:
            said["error"] = str(error)
        print(json.dumps(said), file=replies)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        serve()
