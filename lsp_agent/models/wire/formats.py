"""Each wire format's two classes, imported when it is first spoken."""

from importlib import import_module

from lsp_agent.config.settings import WireFormat
from lsp_agent.models.wire.request import Request
from lsp_agent.models.wire.stream import Stream


def classes_of(name: WireFormat) -> tuple[type[Request], type[Stream]]:
    request, stream = (
        getattr(import_module(f"{__package__}.{name}_{half}"), f"{name.title()}{half.title()}")
        for half in ("request", "stream")
    )
    return request, stream
