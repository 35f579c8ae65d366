"""Whether all traffic between the adapter and the Prolific double fits Prolific's own schemas.

    python -m tests.benchmarks.prolific_schemas DATA_FOLDER

The folder holds prolific_schemas.json. Besides types and required fields, a request may use no
field or parameter that the schemas do not name. Exits with 1 on any mismatch.
"""

import argparse
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from jsonschema import Draft202012Validator

from speechnorms.collector import recruiters
from tests.collector.prolific_double import Call, ProlificDouble
from tests.collector.prolific_flow import whole_flow


def loosened(schema):
    """Prolific's `oneOf` lists overlap (18 is an integer and a number), so read them as `anyOf`."""
    if isinstance(schema, dict):
        return {"anyOf" if key == "oneOf" else key: loosened(each) for key, each in schema.items()}
    return [loosened(each) for each in schema] if isinstance(schema, list) else schema


def closed(schema):
    if not isinstance(schema, dict):
        return [closed(each) for each in schema] if isinstance(schema, list) else schema
    inner = {key: closed(each) for key, each in schema.items()}
    return inner | ({"additionalProperties": False} if "properties" in schema else {})


def mismatches(spec: dict, operation: dict, call: Call) -> Iterator[str]:
    def against(schema, value, *, strict):
        whole = schema | {"components": spec["components"]}
        validator = Draft202012Validator(closed(whole) if strict else whole)
        return (f"{error.json_path}: {error.message}" for error in validator.iter_errors(value))

    in_query = [each for each in operation["parameters"] if each["in"] == "query"]
    query_schema = {
        "properties": {each["name"]: each["schema"] for each in in_query},
        "required": [each["name"] for each in in_query if each["required"]],
    }
    query = {
        key: int(text) if text.isdecimal() and len(text) < 9 else text
        for key, text in call.query.items()
    }
    yield from against(query_schema, query, strict=True)
    if request := operation.get("requestBody"):
        yield from against(_json_schema(request), call.body, strict=True)
    elif call.body is not None:
        yield "takes no body"
    if call.status >= 400:
        yield from against({"$ref": "#/components/schemas/Error"}, call.reply, strict=False)
    elif response := operation["responses"].get(str(call.status)):
        yield from against(_json_schema(response), call.reply, strict=False)
    else:
        yield f"never answers {call.status}"


def _json_schema(message: dict) -> dict:
    return message["content"]["application/json"]["schema"]


def _operation(spec: dict, call: Call) -> dict | None:
    for template, methods in sorted(spec["paths"].items(), key=lambda each: "{" in each[0]):
        if re.fullmatch(re.sub(r"\{\w+\}", r"\\w+", template), f"/api/v1{call.path}"):
            return methods.get(call.method.lower())
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    spec = loosened(json.loads((parser.parse_args().data / "prolific_schemas.json").read_bytes()))
    with ProlificDouble() as double:
        os.environ.update(double.environment)
        whole_flow(double, recruiters.connect("prolific"))
    checked, unlisted, faults = Counter(), set(), []
    for call in double.calls:
        name = f"{call.method} {re.sub('[0-9a-f]{24}', '{id}', call.path)}"
        if operation := _operation(spec, call):
            checked[name] += 1
            faults += [f"{name}: {fault}" for fault in mismatches(spec, operation, call)]
        else:
            unlisted.add(name)
    print(
        *faults,
        f"{checked.total()} calls of {len(checked)} kinds: {len(faults)} mismatches",
        sep="\n",
    )
    print("Not in the schemas:", ", ".join(sorted(unlisted)) or "none")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
