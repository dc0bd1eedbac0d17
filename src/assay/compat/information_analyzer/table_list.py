"""Reads the table list of `-batchAnalysis` and `-generateXML`, and writes the tasks that it stands for."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer import sampling
from assay.compat.information_analyzer.markup import element
from assay.errors import AssayError
from assay.values.charsets import detect_encoding

UNREGISTERED = "is not registered in the project"
_FEWEST_TABLES = 2
_MOST_TABLES = 20
_USUAL_REQUESTS = 100
_COLUMNS = "RunColumnAnalysis"
_QUALITY = "RunDataQualityAnalysis"
_TASKS = {"@columnanalysis": _COLUMNS, "@dataqualityanalysis": _QUALITY, "@dataqaulityanalysis": _QUALITY}
_COMMENT = re.compile(r'^"?//|\s//\s')


@dataclass
class TableListSection:
    """The tables that follow one annotation, such as `@ColumnAnalysis`."""

    task: str
    names: list[str] = field(default_factory=list)
    sample: sampling.Sampling | None = None
    lines: list[int] = field(default_factory=list, compare=False)


def is_file_name(name: str) -> bool:
    return name.count(":") >= 3


def _all_columns_of(name: str) -> str:
    return name + (":*" if is_file_name(name) else ".*")


def read_table_list(content: bytes, file_name: str) -> list[TableListSection]:
    sections = [TableListSection(_COLUMNS)]
    awaits_sample = False
    for number, line in _lines(content, file_name):
        try:
            if awaits_sample:
                sections[-1].sample = sampling.from_line(line)
                awaits_sample = False
            elif line.casefold() == "@sampleoptions":
                if sections[-1].sample or (len(sections) == 1 and not sections[0].names):
                    raise AssayError("@SampleOptions stands once in a section, after the tables that it is for.")
                awaits_sample = True
            elif line.casefold() in _TASKS:
                sections.append(TableListSection(_TASKS[line.casefold()]))
            else:
                sections[-1].names.append(_complete(line))
                sections[-1].lines.append(number)
        except AssayError as error:
            raise AssayError(f"{file_name}, line {number}: {error}") from None
    if awaits_sample:
        raise AssayError(f"{file_name} ends after @SampleOptions. Add a line such as every_nth,2000,2.")
    sections = [section for section in sections if section.names]
    if not sections:
        raise AssayError(f"{file_name} names no table. Write one on each line, as host.database.schema.table.")
    return sections


def line_at_fault(sections: list[TableListSection], refusal: str) -> int | None:
    """Returns the line of the name that the server refused. Its message starts with that name."""
    faulty: dict[str, int] = {}
    for section in sections:
        for name, line in zip(section.names, section.lines, strict=True):
            if refusal.startswith(f"{name} "):
                faulty.setdefault(name, line)
    return faulty[max(faulty, key=len)] if faulty else None


def _lines(content: bytes, file_name: str) -> Iterator[tuple[int, str]]:
    refusal = AssayError(f"{file_name} is not plain text. Save it as UTF-8.")
    if not (encoding := detect_encoding(content)):
        raise refusal
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise refusal from None
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line:
            continue
        # Joined files hold byte order marks inside, and spreadsheets pad and quote their lines.
        line = re.sub("[\ufeff\u200b\x1a]", "", line).strip()
        line = _COMMENT.split(line)[0].rstrip(",;").strip()
        if len(line) > 1 and line[0] == line[-1] == '"':
            line = line[1:-1].strip()
        if line:
            yield number, line


def _complete(name: str) -> str:
    if name.startswith("@"):
        known = "@ColumnAnalysis, @DataQualityAnalysis and @SampleOptions"
        raise AssayError(f"{name[:80]} is not supported. The annotations are {known}, each alone on its line.")
    if name.startswith("<") or not (is_file_name(name) or name.count(".") >= 2):
        raise AssayError(
            f"{name[:80]!r} is no complete name. Write host.database.schema.table or host:connection:folder:file."
        )
    return name


def as_project(project: str, sections: list[TableListSection], *, classes: bool) -> Element:
    def task(section: TableListSection) -> Element:
        if section.task == _COLUMNS:
            named = [element("Column", name=_all_columns_of(name)) for name in section.names]
        else:
            named = [element("File" if is_file_name(name) else "Table", name=name) for name in section.names]
        sample = section.sample.as_xml() if section.sample else None
        return element(section.task, sample, *named, analyzeDataClasses=None if classes else False)

    return element("Project", element("Tasks", *map(task, sections)), name=project)


def in_requests(project: Element) -> Iterator[Element]:
    """Splits expanded tasks into requests of a few tables each. All that is asked of one table stays together."""
    asked: dict[str, list[tuple[Element, Element]]] = defaultdict(list)
    samples = {task: task.find("SampleOptions") for task in project.iterfind("Tasks/*")}
    for task in samples:
        for named in task.iterfind("*[@name]"):
            name = named.attrib["name"]
            asked[name[: -len(".*")] if named.tag == "Column" else name].append((task, named))
    tables = list(asked.values())
    # Requests grow with the list: each run reads its source's catalog anew, which could cost more than the analysis.
    size = min(max(_FEWEST_TABLES, len(tables) // _USUAL_REQUESTS), _MOST_TABLES)
    for start, end in itertools.pairwise([0, *range(_FEWEST_TABLES, len(tables), size), len(tables)]):
        parts: dict[Element, Element] = {}
        for table in tables[start:end]:
            for task, named in table:
                parts.setdefault(task, element(task.tag, samples[task], **task.attrib)).append(named)
        yield element("Project", element("Tasks", *parts.values()), **project.attrib)
