import contextlib
import http.server
import threading

import pytest

from tests.rig.forking import Forked
from tests.sandbox.systems import Box, prefix

BACKENDS = ["bubblewrap", "Landlock"]


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def start(project, backend):
    """Start a sandbox on the project, once the test has set the scene."""
    boxes = []

    def start(root=project.root, user="root"):
        boxes.append(Box(root, project.environment, backend, user))
        assert boxes[-1].name == backend, boxes[-1].problem
        return boxes[-1]

    yield start
    for box in boxes:
        box.close()


@pytest.fixture
def box(start):
    return start()


@pytest.fixture
def system(project, backend, unchecked):
    """The real command starts where this backend is the first that works."""
    project.program = Forked(under=prefix(backend))


@pytest.fixture
def auto(project, model, system):
    """Make calls in auto mode, where nobody can be asked, and return their results."""

    def run(*calls, allow=(), options=()):
        model.script(calls, "Done.")
        outcome = project.ask(*(part for rule in allow for part in ("--allow", rule)), *options)
        assert outcome["code"] == (3 if outcome["denied"] else 0)
        return model.requests[-1].results

    return run


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode() + self.rfile.read(int(self.headers.get("Content-Length", 0))))

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def outside():
    """Start a server on a loopback address, outside the sandbox."""
    with contextlib.ExitStack() as stack:

        def serve(host):
            server = stack.enter_context(http.server.HTTPServer((host, 0), Echo))
            server.seen, server.url = [], f"http://{host}:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return server

        yield serve
