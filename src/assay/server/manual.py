"""The API's OpenAPI description, and a page made from it that needs no network and no script."""

import functools
import json
from typing import Any

import jinja2
from fastapi import APIRouter, FastAPI
from fastapi.responses import HTMLResponse

from assay.server.sign_in import SignedIn
from assay.workspace.declarations import LARGEST_PAGE
from assay.workspace.protocol import MOST_REQUEST_BYTES

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


def router(app: FastAPI) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/openapi.json")
    def openapi(_: SignedIn) -> dict[str, Any]:
        return app.openapi()

    @routes.get("/docs")
    def docs(_: SignedIn) -> HTMLResponse:
        return HTMLResponse(page(), headers={"Content-Security-Policy": _POLICY})

    @functools.cache
    def page() -> str:
        return _render(app.openapi())

    return routes


def _render(description: dict[str, Any]) -> str:
    schemas = dict(description["components"]["schemas"])
    groups: dict[str, list[dict[str, Any]]] = {}
    for path, verbs in description["paths"].items():
        for verb, operation in verbs.items():
            fields = [
                {**each["schema"], "name": each["name"], "in": each["in"], "is_required": each["required"]}
                for each in operation.get("parameters", ())
            ]
            if body := operation.get("requestBody"):
                name = _referred(body["content"]["application/json"]["schema"])
                fields += [{**field, "in": "body"} for field in _fields(schemas.pop(name))]
            reply = next(iter(operation["responses"].values())).get("content", {})
            entry = {**operation, "verb": verb.upper(), "path": path, "fields": fields, "reply": reply}
            groups.setdefault(operation["tags"][0], []).append(entry)
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("assay.server"), jinja2.PackageLoader("assay.report")])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(fields=_fields, referred=_referred, json=json.dumps)
    return environment.get_template("manual.html").render(
        version=description["info"]["version"],
        groups=groups,
        schemas=schemas,
        largest_page=LARGEST_PAGE,
        megabytes=MOST_REQUEST_BYTES >> 20,
    )


def _referred(schema: dict[str, str]) -> str:
    return schema["$ref"].rpartition("/")[2]


def _fields(schema: dict[str, Any]) -> list[dict[str, Any]]:
    required = schema.get("required", ())
    return [{**each, "name": name, "is_required": name in required} for name, each in schema["properties"].items()]
