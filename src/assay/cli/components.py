"""`assay components`."""

import itertools
import json
from typing import TYPE_CHECKING

import click

from assay.cli import options
from assay.results import to_plain

if TYPE_CHECKING:
    from assay.jobs.manual import Option


@click.command()
@click.argument("name", required=False)
@options.as_json
@click.pass_context
def components(context: click.Context, name: str | None, as_json: bool) -> None:
    """List the steps that jobs can use, or one step's options."""
    from assay.jobs import manual

    entries = [manual.describe(name)] if name else manual.entries()
    if as_json:
        print(json.dumps(to_plain(entries[0] if name else entries)))
        return
    page = context.make_formatter()
    if name:
        page.write_text(f"{name}: {entries[0].description}")
        with page.section("Options"):
            page.write_dl([(option.name, _about(option)) for option in entries[0].options])
        if entries[0].outlets:
            with page.section("Outlets"):
                page.write_text(", ".join(entries[0].outlets))
    else:
        for group, members in itertools.groupby(entries, lambda entry: entry.group):
            with page.section(group):
                page.write_dl([(entry.name, entry.description.partition(". ")[0].rstrip(".")) for entry in members])
    print(page.getvalue(), end="")


def _about(option: "Option") -> str:
    notes = [option.takes]
    if option.required:
        notes.append("required")
    elif option.default:
        notes.append(f"default: {option.default}")
    return f"{option.description} [{'; '.join(notes)}]"
