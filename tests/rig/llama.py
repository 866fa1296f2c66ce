"""Real model servers on loopback, with a model small enough for one core.

    with llama_server() as base_url:
        ...

SmolLM2-135M-Instruct proves the wire, and gives real, often wrong, answers. It is too small to drive an agent.
"""

import contextlib
import re
import subprocess
import threading
from pathlib import Path

import psutil

from tests.rig.project import REPOSITORY, real_program

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_WEIGHTS = REPOSITORY / ".tools" / "models" / "smollm2-135m-instruct.gguf"
# The model's own template knows no tools.
_TEMPLATE = Path(__file__).with_name("llama_template.jinja")
# Ollama's Chat Completions overrides a model's temperature.
_MODELFILE = '''FROM {weights}
PARAMETER top_k 1
PARAMETER num_thread 1
TEMPLATE """{template}"""
'''
_OLLAMA_TEMPLATE = (
    "{{ if .Tools }}<|im_start|>system\nThe tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}<|im_end|>\n{{ end }}"
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)


@contextlib.contextmanager
def llama_server(*arguments, window=4096):
    """Yields the base URL, which ends in /v1. It serves any model name, with any key."""
    command = [
        *(real_program("llama-server"), "--model", _weights(), "--host", "127.0.0.1", "--port", "0"),
        *("--offline", "--no-webui", "--jinja", "--chat-template-file", _TEMPLATE, "--ctx-size", window),
        *("--parallel", "1", "--threads", "1", "--temp", "0", *arguments),
    ]
    with _serving(command, {}, r"server is listening on (http://\S+)") as origin:
        yield f"{origin}/v1"


@contextlib.contextmanager
def ollama_server(folder):
    """Yields the base URL. It serves the model `smol`, with the window that Ollama chooses."""
    program, environment = real_program("ollama"), {"HOME": str(folder), "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(_MODELFILE.format(weights=_weights(), template=_OLLAMA_TEMPLATE))
    with _serving([program, "serve"], environment | {"OLLAMA_HOST": "127.0.0.1:0"}, r"Listening on (\S+)") as host:
        environment["OLLAMA_HOST"] = host
        subprocess.run([program, "create", "smol"], cwd=folder, env=environment, check=True, capture_output=True)
        yield f"http://{host}/v1"


def _weights():
    if not _WEIGHTS.exists():
        from tests.rig.llama_weights import convert

        convert(MODEL, _WEIGHTS)
    return _WEIGHTS


@contextlib.contextmanager
def _serving(command, environment, announcement):
    with psutil.Popen(
        list(map(str, command)), env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as server:
        draining = threading.Thread(target=server.stdout.read)
        try:
            address = _address(server.stdout, announcement)
            draining.start()
            yield address
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in [server, *server.children(recursive=True)]:
                    process.kill()
            if draining.ident:
                draining.join()


def _address(log, announcement):
    said = []
    for line in log:
        said.append(line)
        if listening := re.search(announcement, line):
            return listening[1]
    raise RuntimeError(f"The server did not start:\n{''.join(said[-20:])}")
