"""Checks requests and replies against schema/openapi.yaml.

The document allows extra fields, since the API grows. This check does not, so an undocumented
field fails. `make test PYTEST_FLAGS=--check-replies` applies it to every call of Lab.http.
"""

import functools
import json
import re
from urllib.parse import parse_qs, urlsplit

import jsonschema
import yaml

from lab import ROOT

DOCUMENT = "schema/openapi.yaml"


@functools.cache
def load():
    return yaml.load((ROOT / DOCUMENT).read_text(), yaml.CSafeLoader)


def inline(node):
    """Returns a copy in plain JSON Schema, without references, nullable or allOf."""
    if isinstance(node, list):
        return [inline(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return follow(node["$ref"])
    node = {key: inline(value) for key, value in node.items()}
    if "properties" in node:
        parts = [*node.pop("allOf", []), node]
        node["properties"] = {key: value for part in parts
                              for key, value in part["properties"].items()}
        node["required"] = [key for part in parts for key in part.get("required", [])]
        node["type"] = "object"
        node.setdefault("additionalProperties", False)
    if node.get("nullable"):
        node["type"] = [node["type"], "null"]
    return node


@functools.cache
def follow(reference):
    node = load()
    for key in reference.removeprefix("#/").split("/"):
        node = node[key]
    return inline(node)


@functools.cache
def operations():
    """Maps "METHOD /path/{parameter}" to its operation. Enum parameters are expanded."""
    found = {}
    for template, item in inline(load()["paths"]).items():
        for method, operation in item.items():
            paths = [template]
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "path" and "enum" in parameter["schema"]:
                    paths = [template.replace(f"{{{parameter['name']}}}", value)
                             for value in parameter["schema"]["enum"]]
            found.update({f"{method.upper()} {path}": operation for path in paths})
    return found


def route_of(method, path):
    """Returns the route that matches the request, or None if the document has none."""
    return next((route for route in operations()
                 if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route), f"{method} {path}")), None)


def validate(value, media, what):
    if "schema" in media:
        errors = jsonschema.Draft4Validator(media["schema"]).iter_errors(value)
        problems = {f"{error.json_path}: {error.message[:200]}" for error in errors}
        assert not problems, f"{what} differs from {DOCUMENT}: {sorted(problems)[:5]}"


def check(method, url, body, reply):
    """Returns the route. The request is checked only if the server accepted it."""
    url = urlsplit(url)
    route = route_of("GET" if method == "HEAD" else method, url.path)
    what = f"{method} {url.path}"
    if not route:
        assert reply.status >= 400, f"{DOCUMENT} lacks {what}"
        return None
    operation = operations()[route]
    response = operation["responses"].get(str(reply.status))
    if reply.status >= 400:
        response = response or operation["responses"]["default"]
    else:
        known = {p["name"] for p in operation.get("parameters", []) if p["in"] == "query"}
        assert parse_qs(url.query).keys() <= known, f"{what} does not take {url.query}"
        if isinstance(body, dict):
            validate(json.loads(json.dumps(body)),
                     operation["requestBody"]["content"]["application/json"], f"the body of {what}")
    assert response, f"{DOCUMENT} lacks the status {reply.status} of {what}"
    assert all(name in reply.headers for name in response.get("headers", {})), what
    media_type = reply.headers.get_content_type()
    assert media_type in response["content"], f"{what} gave {media_type}"
    if media_type == "application/json" and method != "HEAD":
        validate(reply.json, response["content"][media_type], f"the reply to {what}")
    return route


def watch(lab):
    """Checks the lab's later calls. Returns a set that collects the routes that succeed."""
    succeeded = set()
    unchecked = lab.http

    def http(method, path, body=None, *more, **options):
        reply = unchecked(method, path, body, *more, **options)
        route = check(method, path, body, reply)
        if reply.status < 300:
            succeeded.add(route)
        return reply
    lab.http = http
    return succeeded
