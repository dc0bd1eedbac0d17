"""The runs of `mpxdata` and of `assay hub template`."""

import codecs
import contextlib
import dataclasses
import re
from pathlib import Path

from assay import reach, sources
from assay.errors import AssayError
from assay.files import check_not_input, replacing
from assay.hub import unl
from assay.hub.columns import checked_id_column
from assay.hub.extract import BLANKS, Parsed, parse
from assay.hub.ids import faults_of
from assay.hub.model import ID_FIELD
from assay.matching.columns import header_words
from assay.phrases import counted
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.sources.model import ReadLog
from assay.sources.text import text_lines
from assay.values.buffers import text_buffers
from assay.workspace.hubs.kinds import ExtractLayout, HubExtract
from assay.workspace.hubs.results import HubResult
from assay.workspace.hubs.work import HubWork

SETTINGS = "mpxdata.cfg"
_REJECTS_LOGGED = 100
_ID_HEADER = r"(.* )?(id|key|no|nr|number|idnum)"


def run_extract(request: HubExtract, work: HubWork) -> HubResult:
    extract = request.extract
    folder = work.run.host.work_folder(request.hub, request.location)
    source = folder / extract.file
    settings, rejects, *derived = outputs = [folder / name for name in (SETTINGS, f"{source.name}.rej", *unl.FILES)]
    for path in (folder, source, *outputs):
        reach.current.admit(path)
    for path in outputs:
        check_not_input(path, [source])
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(settings) as aside:
        aside.write_text(request.settings, encoding="utf-8")
    if not source.is_file():
        raise AssayError(
            f"There is no input file {extract.file}. Copy it into the work directory {folder}, and run again."
        )

    options = dataclasses.replace(work.context.options, encoding=extract.encoding)
    parsed = parse(source, extract, dataclasses.replace(work.context, options=options))
    _keep_rejects(parsed, rejects, work)
    members, rejected = parsed.members, parsed.rejects.rows
    where = f"{counted(rejected, 'record')} {'was' if rejected == 1 else 'were'} rejected, and kept in {rejects}"
    if rejected > extract.most_rejects:
        first = parsed.rejects.head(1).to_arrow().to_pylist()[0]
        error = (
            f"{where}. That is more than maxErrs, {extract.most_rejects:,}. Line {first['line']:,}: {first['reason']}."
        )
        return HubResult("Nothing was loaded.", 0, rejected, error)
    checked_id_column(members.table.names, ID_FIELD, members.name)
    if extract.mode == "MEMPUT":
        done = work.load(request, members, extract.system, ID_FIELD)
    else:
        with contextlib.ExitStack() as files:
            asides = {path.name: files.enter_context(replacing(path)) for path in derived}
            unl.write(members, extract.system, work.hub_file(may_be_new=True), work.context, asides.__getitem__)
            reach.supervisor.before_publishing()
        done = HubResult(
            f"Wrote the UNL files of {counted(members.table.rows, 'member')} to {folder}.", members.table.rows
        )
    return dataclasses.replace(done, rejected=rejected, summary=f"{done.summary} {where}.") if rejected else done


def _keep_rejects(parsed: Parsed, path: Path, work: HubWork) -> None:
    """Logs the first rejected records, and writes all to `path`, in place of an earlier run's."""
    if not parsed.rejects.rows:
        path.unlink(missing_ok=True)
        return
    for each in parsed.rejects.head(_REJECTS_LOGGED).to_arrow().to_pylist():
        work.run.log(f"Line {each['line']:,} is rejected: {each['reason']}.")
    if (rest := parsed.rejects.rows - _REJECTS_LOGGED) > 0:
        work.run.log(f"So are {rest:,} more.")
    encoder = codecs.getincrementalencoder(parsed.encoding)()
    with replacing(path) as aside, aside.open("wb") as file:
        for batch in parsed.rejects.stream(["text"]):
            file.write(encoder.encode(text_buffers(batch[0])[1].tobytes().decode()))


def describe(request: ExtractLayout, work: HubWork) -> HubResult:
    loaded = sources.load(sources.find_one(work.source(request.location), work.context), work.context)
    table, reading = loaded.table, loaded.log.reading
    if reading.format != "csv" or not reading.delimiter or not Path(loaded.location).is_file():
        raise AssayError(f"mpxdata reads one file of delimited text. Load {loaded.name} with `assay hub load`.")
    layout = {
        "file": Path(loaded.location).name,
        "table": loaded.name,
        "delimiter": reading.delimiter,
        "encoding": reading.encoding,
        "columns": table.names,
        "id_column": _id_column(loaded, work.context),
        "skip": _records_above(Path(loaded.location), loaded, work),
    }
    return HubResult(f"{loaded.name} has {counted(len(table.names), 'field')}.", table.rows, facts={"layout": layout})


def _id_column(loaded: sources.Loaded, context: sources.ReadContext) -> str | None:
    """Returns the first column with an id for each row, preferably one named like an id. A phone or date is no id."""
    table = loaded.table
    for name in table.names:
        if name.casefold() == ID_FIELD.casefold():
            return name

    def may_be(name: str) -> bool:
        (study,) = study_columns(loaded, context, ProfileOptions(), [name])
        is_plain = not study.mask.is_sensitive and (not study.data_class or study.data_class.name == "uuid")
        is_coded = all(re.fullmatch(r"\S*\d\S*", value) for value in study.sample.trimmed.to_pylist())
        return is_plain and study.profile.type in ("integer", "text") and (is_coded or is_named(name))

    def is_named(name: str) -> bool:
        return bool(re.fullmatch(_ID_HEADER, header_words(name)))

    named = [name for name in table.names if is_named(name) and may_be(name)]
    unique = (n for n in named or filter(may_be, table.names) if not faults_of(context.engine, table, n).rows)
    return next(unique, named[0] if named else None)


def _records_above(path: Path, loaded: sources.Loaded, work: HubWork) -> int:
    """Counts the header and the titles above the data. A blank line is no record."""
    skipped, last = set(loaded.log.skipped.lines), loaded.log.reading.header_line or 0
    blanks = BLANKS + (loaded.log.reading.delimiter or "")
    while last + 1 in skipped:
        last += 1
    return sum(bool(line.strip(blanks)) for line in next(text_lines(path, work.context, ReadLog()))[:last].to_pylist())
