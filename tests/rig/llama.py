"""A real llama.cpp server on loopback, with a model small enough for one core.

    with llama_server() as base_url:
        ...

SmolLM2-135M-Instruct proves the wire, and gives real, often wrong, answers. It is too small to drive an agent.
"""

import contextlib
import re
import subprocess
import threading
from pathlib import Path

from tests.rig.project import REPOSITORY, real_program

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_WEIGHTS = REPOSITORY / ".tools" / "models" / "smollm2-135m-instruct.gguf"
# The model's own template knows no tools.
_TEMPLATE = Path(__file__).with_name("llama_template.jinja")


@contextlib.contextmanager
def llama_server(*arguments, window=4096):
    """Yields the base URL, which ends in /v1. It serves any model name, with any key."""
    program = real_program("llama-server")
    if not _WEIGHTS.exists():
        from tests.rig.llama_weights import convert

        convert(MODEL, _WEIGHTS)
    command = [
        *(program, "--model", _WEIGHTS, "--host", "127.0.0.1", "--port", "0", "--offline", "--no-webui"),
        *("--jinja", "--chat-template-file", _TEMPLATE, "--ctx-size", window, "--parallel", "1"),
        *("--threads", "1", "--temp", "0", *arguments),
    ]
    with subprocess.Popen(
        list(map(str, command)), env={}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as server:
        draining = threading.Thread(target=server.stdout.read)
        try:
            origin = _origin(server.stdout)
            draining.start()
            yield f"{origin}/v1"
        finally:
            server.kill()
            if draining.ident:
                draining.join()


def _origin(log):
    said = []
    for line in log:
        said.append(line)
        if listening := re.search(r"server is listening on (http://\S+)", line):
            return listening[1]
    raise RuntimeError(f"llama-server did not start:\n{''.join(said[-20:])}")
