"""Self-contained HTML pages: the templates, and the view of a page inside a notebook."""

import base64
import hashlib
import html
from functools import cache
from typing import TYPE_CHECKING

from assay.phrases import counted
from assay.report import plots, table_words, text

if TYPE_CHECKING:
    from jinja2 import Environment


def render_page(template: str, **context: object) -> str:
    """Renders a template that extends `base.html`."""
    return environment().get_template(template).render(context)


def notebook_view(page: str) -> str:
    """Returns the page in a frame that can reach neither the notebook nor its styles."""
    return (
        '<iframe title="Assay report" sandbox="allow-scripts" style="width:100%;height:680px;border:0"'
        f' srcdoc="{html.escape(page)}"></iframe>'
    )


@cache
def environment() -> "Environment":
    """Returns the reports' Jinja environment. The console's is an overlay of it."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=PackageLoader("assay.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals.update(plots=plots, line_list=text.line_list, row_list=text.row_list, table_words=table_words)
    made.tests.update(may_be_malformed=table_words.may_be_malformed)
    made.filters.update(
        clip=text.clip,
        counted=counted,
        grouped="{:,}".format,
        moment=text.moment,
        number=text.number,
        policy_hash=_policy_hash,
        printable=text.printable,
        share=text.share,
        short_number=text.short_number,
        visible=text.visible,
    )
    return made


def _policy_hash(source: str) -> str:
    """Returns the hash by which a content security policy allows this very script or stylesheet."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
