"""Make one answer of several servers', and remember whose each item is. Pure."""

from lsp_agent.system.wire import Json, steps_of

_MARK = "lsp-agent"


def marked(item: Json, owner: Json) -> Json:
    """The editor hands `data` back untouched, so the owner travels in it."""
    if not isinstance(item, dict) or isinstance(item.get("command"), str):
        return item
    return item | {"data": {_MARK: owner, **({"data": item["data"]} if "data" in item else {})}}


def unmarked(item: Json) -> tuple[Json, Json]:
    """The item as its server made it, and its owner; None if it has no mark."""
    data = item.get("data")
    if not isinstance(data, dict) or _MARK not in data:
        return item, None
    inner = {"data": data["data"]} if "data" in data else {}
    return {name: part for name, part in item.items() if name != "data"} | inner, data[_MARK]


def completion_list(answer: Json, owner: Json) -> Json:
    """A list that can be joined with another server's: its defaults are written into its items."""
    whole = answer if isinstance(answer, dict) else {"items": answer}
    defaults = dict(whole.get("itemDefaults") or {})
    span = defaults.pop("editRange", None)
    items = [defaults | item for item in whole["items"] or ()]
    for item in items if span else ():
        place = span if "insert" in span else {"range": span}
        item.setdefault("textEdit", place | {"newText": item.get("textEditText") or item["label"]})
    return {"isIncomplete": bool(whole.get("isIncomplete")), "items": [marked(item, owner) for item in items]}


def joined(answers: list[Json]) -> Json:
    """Lists, completion lists or workspace edits."""
    if len(answers) == 1:
        return answers[0]
    if isinstance(answers[0], list):
        return [item for answer in answers for item in answer]
    if "items" in answers[0]:
        incomplete = any(answer["isIncomplete"] for answer in answers)
        return {"isIncomplete": incomplete, "items": [item for answer in answers for item in answer["items"]]}
    return {"documentChanges": [step for edit in answers for step in steps_of(edit)]}
