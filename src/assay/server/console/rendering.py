"""The console's templates. They can use all of the reports' macros, filters and stylesheets."""

import difflib
import functools
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from assay.report import check_words, page
from assay.server.console import assets, charts
from assay.workspace.tables.uploads import MOST_UPLOAD_BYTES

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self';"
    " base-uri 'none'; frame-ancestors 'none'"
)
_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"))
_WHOSE = {"-": "Stored │ ", "+": "Yours  │ ", " ": "       │ "}
_RECENT_SECONDS = 7 * 86_400


def render(template: str, status: int, /, **context: object) -> HTMLResponse:
    text = _environment().get_template(template).render(context)
    return HTMLResponse(text.encode(errors="backslashreplace"), status, {"Content-Security-Policy": _POLICY})


def url(path: str, /, *names: object, **query: object) -> str:
    """Builds an address. `names` fill the `{}` in the path, and empty arguments are left out of the query."""
    given = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return path.format(*(quote(str(name), safe="") for name in names)) + (given and f"?{given}")


def table_url(place: Any, tab: str = "", /, **query: object) -> str:
    """Builds the address of a table's page from anything that has a `source`, a `table` and perhaps a `part`."""
    return url(
        f"/table{tab}", **{"source": place.source, "table": place.table, "part": getattr(place, "part", None), **query}
    )


def message(text: str) -> Markup:
    """Formats a message for a page: commands become code, and an editor's text is not called by a file name."""
    text = re.sub(r"\[([^][\n]+)\]\(([\w-]+\.md)[^()\s]*\)", r"\1 (docs/\2)", text)
    pieces = re.split(r"`([^`\n]+)`", re.sub(r"^(job|group)\.yaml(?=, line)", "Definition", text))
    return Markup().join(Markup("<code>%s</code>") % each if at % 2 else each for at, each in enumerate(pieces))


def differing_lines(stored: str, typed: str) -> list[str]:
    """Labels each differing line as stored or typed, since a diff's minus would look like a part of the YAML."""
    lines = list(difflib.unified_diff(stored.splitlines(), typed.splitlines(), n=1, lineterm=""))[3:]
    return ["…" if line.startswith("@@") else _WHOSE[line[0]] + line[1:] for line in lines]


def relative(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    if abs(seconds) >= _RECENT_SECONDS:
        return f"{time.day} {time:%b %Y}"
    for size, unit in _UNITS:
        if abs(seconds) >= size:
            return f"{seconds // size:.0f} {unit} ago" if seconds > 0 else f"in {-seconds / size:.0f} {unit}"
    return "just now" if seconds > -1 else "in under a minute"


def duration(start: datetime | None, end: datetime | None) -> str:
    if start is None:
        return "–"
    seconds = max(((end or datetime.now(UTC)) - start).total_seconds(), 0)
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s"
    if minutes < 60:
        return f"{minutes} min {rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


@functools.cache
def _environment() -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("assay.server.console"), jinja2.PackageLoader("assay.report")])
    made = page.environment().overlay(loader=loader, auto_reload=False)
    helpers = {"url": url, "table_url": table_url, "asset": assets.address_of, "charts": charts, "duration": duration}
    made.globals = {
        **made.globals,
        **helpers,
        "differing_lines": differing_lines,
        "most_upload_bytes": MOST_UPLOAD_BYTES,
    }
    made.filters = {**made.filters, "message": message, "relative": relative, "score": check_words.score}
    return made
