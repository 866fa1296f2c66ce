import pytest

from tests.rig.loopback_http import LoopbackServer


class Site:
    """Serves `pages`: a body, or a status, headers and body, or a function that answers by itself."""

    def __init__(self):
        self.pages, self.requests = {}, []
        self.server = LoopbackServer(self._handle)
        self.origin = self.server.origin
        self.port = int(self.origin.rpartition(":")[2])

    @property
    def targets(self):
        return [request.target for request in self.requests]

    def _handle(self, exchange):
        self.requests.append(exchange)
        page = self.pages.get(exchange.target.partition("?")[0], (404, {}, b"No such page."))
        if callable(page):
            return page(exchange)
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        exchange.begin(status, headers)
        return exchange.end(body)


@pytest.fixture
def sites():
    made = []

    def make():
        made.append(Site())
        return made[-1]

    yield make
    for site in made:
        site.server.close()


@pytest.fixture
def site(sites):
    return sites()
