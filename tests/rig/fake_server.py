"""A language server that misbehaves on request, as real ones do only by accident.

    python fake_server.py [NAME [FILE]]

It counts columns in UTF-16 whatever it is offered, and reports an error at each `BAD` in an open file. Other
words in the text, and `fake/*` requests, make it do things. Named `record`, it logs what it is sent to FILE.
"""

import json
import re
import signal
import sys
from pathlib import Path

NAME, FILE = [*sys.argv[1:], "fake", ""][:2]
CAPABILITIES = {
    "textDocumentSync": {"change": 2, "openClose": True, "save": True},
    "hoverProvider": True,
    "renameProvider": True,
    "completionProvider": {"resolveProvider": True, "triggerCharacters": ["."]},
    "codeActionProvider": {"resolveProvider": True},
    "executeCommandProvider": {"commands": ["fake.run"]},
    "semanticTokensProvider": {
        "full": True,
        "legend": {"tokenTypes": ["odd", "class"], "tokenModifiers": ["odd", "static"]},
    },
    "workspace": {"fileOperations": {"didRename": {"filters": []}}},
    **({} if NAME == "pushing" else {"diagnosticProvider": {}}),
}
texts, versions, late = {}, {}, []


def receive():
    if not (header := sys.stdin.buffer.readline()):
        sys.exit()
    sys.stdin.buffer.readline()
    return json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def ask(method, params):
    """Make a request of the client, serving it meanwhile."""
    send(id=method, method=method, params=params)
    while "method" in (message := receive()):
        handle(message)
    return message.get("result", message.get("error"))


def units(text):
    return len(text.encode("utf-16-le")) // 2


def split(text, position):
    lines = text.split("\n")
    head = lines[position["line"]].encode("utf-16-le")[: 2 * position["character"]].decode("utf-16-le")
    offset = sum(len(line) + 1 for line in lines[: position["line"]]) + len(head)
    return text[:offset], text[offset:]


def spans(text, word):
    return [
        {
            side: {"line": number, "character": units(line[:at])}
            for side, at in (("start", match.start()), ("end", match.end()))
        }
        for number, line in enumerate(text.split("\n"))
        for match in re.finditer(word, line)
    ]


def diagnostics(text):
    data = {"line": 0, "character": 7}
    return [
        {"range": span, "message": "found BAD", "severity": 1, "source": NAME, "data": data}
        for span in spans(text, "BAD")
    ]


def changed(uri, params):
    texts[uri], versions[uri] = params["textDocument"].get("text", texts.get(uri)), params["textDocument"]["version"]
    for change in params.get("contentChanges", ()):
        span = change.get("range")
        before, after = (split(texts[uri], span["start"])[0], split(texts[uri], span["end"])[1]) if span else ("", "")
        texts[uri] = before + change["text"] + after
    while late:
        send(**late.pop())
    if NAME == "pushing":
        # Each report on the present text follows a false one on the text before.
        for version, items in ((versions[uri] - 1, diagnostics("BAD BAD")), (versions[uri], diagnostics(texts[uri]))):
            send(
                method="textDocument/publishDiagnostics", params={"uri": uri, "version": version, "diagnostics": items}
            )


def pull(uri, message):
    report = {"id": message["id"], "result": {"kind": "full", "items": diagnostics(texts[uri])}}
    if "HOLD" in texts[uri]:
        late.append(report)  # The answer for this text comes only after the text has changed again.
        Path(FILE).write_text("held")
        return
    if "DIE" in texts[uri]:
        sys.exit("out of memory")
    if "SLOW" in texts[uri] and not Path(FILE + ".done").exists():
        Path(FILE).read_text()  # A FIFO, so this waits for the test.
        Path(FILE + ".done").touch()
    send(**report)


def hover(uri, params):
    word = re.match(r"\w*", split(texts[uri], params["position"])[1])[0]
    if word == "crash":
        sys.exit(3)
    if word == "hang":
        signal.pause()
    if word == "babble":
        print("Segmentation fault\r\n\r\n", flush=True)
        signal.pause()
    end = params["position"] | {"character": params["position"]["character"] + units(word)}
    return {"contents": word, "range": {"start": params["position"], "end": end}, "novel": [1]}


def mend(uri):
    edits = [{"range": span, "newText": NAME} for span in spans(texts[uri], "BAD")]
    return {"documentChanges": [{"textDocument": {"uri": uri, "version": versions[uri]}, "edits": edits}]}


def completions(uri):
    edit = {"range": spans(texts[uri], "BAD")[0], "newText": "x"}
    items = [{"label": NAME, "additionalTextEdits": [edit]}, {"label": "x", "textEdit": edit}]
    return {"isIncomplete": False, "itemDefaults": {"data": NAME, "editRange": edit["range"]}, "items": items}


def tokens(uri):
    first, second = (span["start"]["character"] for span in spans(texts[uri], "BAD"))
    return {"data": [0, first, 3, 0, 0, 0, second - first, 3, 1, 0b11]}


ANSWERS = {
    "initialize": lambda uri, params: {"capabilities": CAPABILITIES},
    "textDocument/hover": hover,
    "textDocument/completion": lambda uri, params: completions(uri),
    "completionItem/resolve": lambda uri, params: params | {"detail": f"{NAME} got {params.get('data')}"},
    "textDocument/codeAction": lambda uri, params: [
        {"title": f"{NAME} saw {[each['source'] for each in params['context']['diagnostics']]}", "data": uri}
    ],
    "codeAction/resolve": lambda uri, params: (
        params | {"command": {"title": "", "command": "fake.run", "arguments": [params["data"]]}}
    ),
    "workspace/executeCommand": lambda uri, params: ask("workspace/applyEdit", {"edit": mend(params["arguments"][0])}),
    "textDocument/semanticTokens/full": lambda uri, params: tokens(uri),
    f"fake/{NAME}": lambda uri, params: [NAME, params],
    "fake/ask": lambda uri, params: ask(params["method"], params["params"]),
    "fake/tell": lambda uri, params: send(**params),
}


def handle(message):
    method, params = message.get("method"), message.get("params") or {}
    uri = params.get("textDocument", {}).get("uri")
    if NAME == "record":
        with Path(FILE).open("a") as log:
            print(method, json.dumps(params), file=log)
    if method in ("textDocument/didOpen", "textDocument/didChange"):
        changed(uri, params)
    elif method == "textDocument/diagnostic":
        pull(uri, message)
    elif method in ANSWERS:
        send(id=message["id"], result=ANSWERS[method](uri, params))
    elif "id" in message and method not in (None, "fake/never"):
        send(id=message["id"], error={"code": -32601, "message": "unknown"})


if __name__ == "__main__":
    while True:
        handle(receive())
