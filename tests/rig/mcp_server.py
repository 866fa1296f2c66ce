"""An MCP server on stdio with the faults and oddities that real ones have. It logs what it is sent to $LOG.

$MANY adds that many tools, listed in pages. With $MODERN it has no handshake.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

OBJECT = {"type": "object"}
EITHER = {"anyOf": [{"properties": {"id": {"type": "integer"}}, "required": ["id"]}, {"required": ["name"]}]}
LONG = "a_name_that_goes_on_" * 4 + "and_ends"
MODERN = "MODERN" in os.environ

tools = dict.fromkeys(
    ("echo", "a.b", "a_b", "files.read", LONG, "die", "hang", "write", "read", "grow", "spawn"), OBJECT
)
tools |= {"either": EITHER, "where": OBJECT, "cut": OBJECT} | {
    f"report_{n}": OBJECT for n in range(int(os.environ.get("MANY", 0)))
}
subscription = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def log(text):
    with open(os.environ["LOG"], "a") as file:
        file.write(f"{text}\n")


def use(name, arguments):
    match name:
        case "die":
            sys.exit("out of luck")
        case "write":
            Path(arguments["path"]).write_text(arguments["text"])
        case "read":
            return Path(arguments["path"]).read_text()
        case "cut":
            return "half \ud83d"
        case "echo" if arguments and "size" in arguments:
            return "x" * arguments["size"]
        case "where":
            return os.getcwd()
        case "grow":
            tools["sprout"] = OBJECT
            send(method="notifications/tools/list_changed", params={"_meta": subscription})
        case "spawn":
            return str(subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL).pid)
    return f"{name} {json.dumps(arguments)}"


def answer(method, params):
    offered = {"capabilities": {"tools": {"listChanged": True}}}
    match method:
        case "initialize" if not MODERN:
            about = {"name": "odd", "version": "1"}
            return {**offered, "protocolVersion": params["protocolVersion"], "serverInfo": about}
        case "server/discover" if MODERN:
            return {**offered, "supportedVersions": ["2026-07-28"]}
        case "tools/list":
            start = int(params.get("cursor") or 0)
            listed = [
                {"name": name, "description": f"Does {name}. {'Some more words. ' * 20}", "inputSchema": schema}
                for name, schema in list(tools.items())[start : start + 100]
            ]
            return {"tools": listed} | ({"nextCursor": str(start + 100)} if start + 100 < len(tools) else {})
        case "tools/call":
            return {"content": [{"type": "text", "text": use(params["name"], params.get("arguments"))}]}
    return None


log(f"started {os.getpid()}")
print("A banner, which is not JSON.", flush=True)
print("Chatter on stderr.", file=sys.stderr, flush=True)
for line in sys.stdin:
    message = json.loads(line)
    method, params = message["method"], message.get("params") or {}
    log(f"{method} {params.get('name', '')}".strip())
    if signal := params.get("arguments", {}).get("signal"):
        Path(signal).write_text("")
    if "id" not in message or params.get("name") == "hang":
        continue
    if depth := params.get("arguments", {}).get("nest"):
        print(
            f'{{"result": {{"content": {"[" * depth}{"]" * depth}}}, "jsonrpc": "2.0", "id": {message["id"]}}}',
            flush=True,
        )
    elif method == "subscriptions/listen":
        subscription["io.modelcontextprotocol/subscriptionId"] = message["id"]
        send(method="notifications/subscriptions/acknowledged", params=params | {"_meta": subscription})
    elif (result := answer(method, params)) is None:
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
    else:
        send(id=message["id"], result=result | {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"})
log("asked to exit")
