"""Information Analyzer's REST paths. They answer in XML; a refusal is a 400 with its cause as plain text."""

from collections.abc import Callable
from functools import partial
from typing import Annotated
from xml.etree.ElementTree import Element

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse

from assay.compat.information_analyzer import API_PATH, column_replies, rule_replies, status, submissions, table_replies
from assay.compat.information_analyzer.markup import MOST_BYTES, document, whole_number
from assay.errors import AssayError, unknown_name
from assay.server.problems import message_of
from assay.server.sign_in import SignedIn
from assay.workspace.access.server_paths import PathHider
from assay.workspace.interface import Workspace
from assay.workspace.model import NotAllowedError, UnavailableError
from assay.workspace.service import Service

_Answer = Callable[..., Element | None]
_STATUSES = {NotAllowedError: 403, UnavailableError: 500}


def _output_table(workspace: Service, project: str, rule: str, rows: str | None) -> Element:
    workspace.require("operator", "read a rule's failing records")
    return rule_replies.output_table(workspace, project, rule, whole_number(rows, "nbOfRows") if rows else None)


def _expand(workspace: Workspace, content: bytes, register: str | None) -> Element:
    return submissions.expand_tasks(workspace, content, register=register == "true")


def _columns(results: Callable[..., list[Element]]) -> tuple[str, _Answer]:
    return "projectName columnName?", partial(column_replies.columns_reply, results=results)


# Each route lists its arguments in order: `xml` is the body, the others are in the query, and ? marks an optional one.
_ROUTES: dict[str, tuple[str, _Answer]] = {
    "GET projects": ("", column_replies.projects),
    "GET project": ("projectName", column_replies.project),
    "GET columnAnalysis/results": _columns(column_replies.properties),
    "GET columnAnalysis/frequencyDistribution": _columns(column_replies.frequencies),
    "GET columnAnalysis/formatDistribution": _columns(column_replies.formats),
    "GET dataQualityAnalysis/results": ("projectName tableName?", table_replies.data_quality),
    "GET keyAnalysis/results": ("projectName tableName?", table_replies.key_analysis),
    "GET executableRule/executionHistory": ("projectName ruleName", rule_replies.rule_history),
    "GET executableRule/outputTable": ("projectName ruleName nbOfRows?", _output_table),
    "GET metric/executionHistory": ("projectName metricName", rule_replies.metric_history),
    "GET analysisStatus": ("scheduleID", status.analysis_status),
    "POST cancelTask": ("scheduleID", status.cancel_task),
    "POST executeTasks": ("xml", submissions.execute_tasks),
    "POST expandTasks": ("xml registerIfRequired?", _expand),
    "POST create": ("xml", partial(submissions.define, may_replace=False)),
    "POST update": ("xml", partial(submissions.define, may_replace=True)),
}


async def _body(request: Request, _: SignedIn) -> bytes:
    return await request.body()


def router() -> APIRouter:
    routes = APIRouter(prefix=API_PATH, include_in_schema=False)

    @routes.api_route("/{path:path}", methods=["GET", "POST", "PUT", "DELETE"])
    def information_analyzer(
        path: str, request: Request, workspace: SignedIn, body: Annotated[bytes, Depends(_body)]
    ) -> Response:
        # A file's name here holds its folder, which is looked up by its path. "." stands for that path too.
        workspace.hides_paths = False
        paths = PathHider(workspace.database, ".") if workspace.caller.role == "viewer" else None
        try:
            if (route := f"{request.method} {path.rstrip('/')}") not in _ROUTES:
                raise AssayError(f"{route} is not supported. These are: {', '.join(_ROUTES)}.")
            takes, answer = _ROUTES[route]
            reply = answer(workspace, *_arguments(takes.split(), request, body))
            if paths and reply is not None:
                _hide_paths(reply, paths)
        except AssayError as error:
            code = _STATUSES.get(type(error), 400)
            message = paths.text(str(error)) if paths and code != 500 else message_of(error)
            return PlainTextResponse(message.encode(errors="backslashreplace"), code)
        return Response(None if reply is None else document(reply), media_type="application/xml")

    return routes


def _hide_paths(reply: Element, paths: PathHider) -> None:
    """Hides the server's paths in a reply, but leaves the values of cells as they are."""
    for node in (node for node in reply.iter() if node.tag != "Value"):
        node.text = node.text and paths.text(node.text)
        node.attrib.update({key: paths.text(text) for key, text in node.items() if key not in ("minValue", "maxValue")})


def _arguments(takes: list[str], request: Request, body: bytes) -> list[str | bytes | None]:
    names = [name.rstrip("?") for name in takes if name != "xml"]
    for name in request.query_params:
        if name not in names:
            raise unknown_name("supported parameter", name, names)
    for name in names:
        if name in takes and not request.query_params.get(name):
            raise AssayError(f"The parameter {name} is missing.")
    if len(body) > MOST_BYTES:
        raise AssayError(f"The XML is larger than {MOST_BYTES >> 20} MB, which is the limit. Send it in parts.")
    return [body if name == "xml" else request.query_params.get(name.rstrip("?")) for name in takes]
