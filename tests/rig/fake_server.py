"""A language server that misbehaves on request, as real ones do only by accident.

    python fake_server.py BEHAVIOUR [ARGUMENT]

It counts columns in UTF-16 whatever it is offered, and reports an error at each `BAD` in an open file.
"""

import json
import os
import re
import sys
from pathlib import Path

BEHAVIOUR, ARGUMENT = [*sys.argv[1:], "", ""][:2]
texts = {}


def messages():
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        yield json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def answer(request, result):
    body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def units(text):
    return len(text.encode("utf-16-le")) // 2


def split(text, position):
    lines = text.split("\n")
    head = lines[position["line"]].encode("utf-16-le")[: 2 * position["character"]].decode("utf-16-le")
    offset = sum(len(line) + 1 for line in lines[: position["line"]]) + len(head)
    return text[:offset], text[offset:]


def diagnostics(text):
    return [
        {
            "range": {side: {"line": number, "character": units(line[:at])} for side, at in spans},
            "message": "found BAD",
            "severity": 1,
            "data": {"line": 0, "character": 7},
        }
        for number, line in enumerate(text.split("\n"))
        for match in re.finditer("BAD", line)
        for spans in [[("start", match.start()), ("end", match.end())]]
    ]


def serve():
    late = None
    for message in messages():
        method, params = message.get("method"), message.get("params") or {}
        uri = params.get("textDocument", {}).get("uri")
        if BEHAVIOUR == "record":
            with Path(ARGUMENT).open("a") as log:
                print(method, file=log)
        if method == "initialize":
            capabilities = {"textDocumentSync": 2, "hoverProvider": True, "diagnosticProvider": {}}
            answer(message, {"capabilities": capabilities})
        elif method == "textDocument/didOpen":
            texts[uri] = params["textDocument"]["text"]
        elif method == "textDocument/didChange":
            for change in params["contentChanges"]:
                span = change.get("range")
                before, after = (
                    (split(texts[uri], span["start"])[0], split(texts[uri], span["end"])[1]) if span else ("", "")
                )
                texts[uri] = before + change["text"] + after
            if late:
                answer(*late)
                late = None
        elif method == "textDocument/hover":
            if BEHAVIOUR == "dies-on-hover":
                os._exit(3)
            word = re.match(r"\w*", split(texts[uri], params["position"])[1])[0]
            end = params["position"] | {"character": params["position"]["character"] + units(word)}
            answer(message, {"contents": word, "range": {"start": params["position"], "end": end}, "novel": [1]})
        elif method == "textDocument/diagnostic":
            report = {"kind": "full", "items": diagnostics(texts[uri])}
            if "HOLD" in texts[uri]:
                # The answer for this text comes only after the text has changed again.
                late = message, report
                Path(ARGUMENT).write_text("held")
                continue
            if "DIE" in texts[uri]:
                sys.exit("out of memory")
            if "SLOW" in texts[uri] and not Path(ARGUMENT + ".done").exists():
                Path(ARGUMENT).read_text()  # A FIFO, so this waits for the test.
                Path(ARGUMENT + ".done").touch()
            answer(message, report)


if __name__ == "__main__":
    serve()
