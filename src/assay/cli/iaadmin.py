"""`IAAdmin`: Information Analyzer's command line, as a client of its REST paths."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from assay.errors import AssayError

_SIGN_IN = "-user USER -password PASSWORD -url https://HOST:PORT"
_ANYWHERE = "[-v] [-output FILE]"
_LIST = "-projectName NAME -content LIST [-noDataClasses]"
COMMANDS = {
    "-batchAnalysis": f"{_LIST} [-registerIfRequired] [-nbOfConcurrentTables N]",
    "-generateXML": _LIST,
    "-runTasks": "-content XML",
    "-getStatus": "-scheduleID ID",
    "-cancelTask": "-scheduleID ID",
    "-create": "-projectContent XML",
    "-update": "-projectContent XML",
    "-getProjects": "",
    "-getProject": "-projectName NAME",
    "-getColumnAnalysisResults": "-projectName NAME [-columnName COLUMN]",
    "-getFrequencyDistribution": "-projectName NAME [-columnName COLUMN]",
    "-getFormatDistribution": "-projectName NAME [-columnName COLUMN]",
    "-getDataQualityAnalysisResults": "-projectName NAME [-tableName TABLE]",
    "-getKeyAnalysisResults": "-projectName NAME [-tableName TABLE]",
    "-getExecutionHistory": "-projectName NAME -ruleName RULE",
    "-getOutputTable": "-projectName NAME -ruleName RULE [-nbOfRows N]",
    "-getMetricResults": "-projectName NAME -metricName METRIC",
}
_SWITCHES = {*COMMANDS, "-v", "-registerIfRequired", "-noDataClasses", "-help", "-h", "--help"}
_HELP = f"""Usage: IAAdmin {_SIGN_IN} COMMAND {_ANYWHERE}

Runs Information Analyzer's analyses on an Assay server. The commands:

{{}}

  -v            Also print the result code: 200 success, 400 bad request, 500 server error.
  -output FILE  Write to this file, and not to the console.
  -help, -h     Show this.

LIST is a text file of tables, as host.database.schema.table or host:connection:folder:file.
To trust a server's own certificate, name it in SSL_CERT_FILE."""


def iaadmin() -> None:
    flags = _parse(sys.argv[1:])
    if not flags or flags.keys() & {"-help", "-h", "--help"}:
        print(_HELP.format("\n".join(f"  {name} {usage}".rstrip() for name, usage in COMMANDS.items())))
        sys.exit(0 if flags else 2)
    command = _command(flags)

    from assay.compat.information_analyzer.commands import AdminClient, ServerRefusalError

    session = AdminClient(flags["-url"], flags["-user"], flags["-password"])
    failure = None
    code = None
    text = ""
    with _output(flags) as write:
        try:
            for text in session.run(command, flags):
                write(text)
            code = 200
        except AssayError as error:
            failure = error
            code = error.code if isinstance(error, ServerRefusalError) else None
        if code and "-v" in flags:
            write(f"<!-- Result code: {code} -->" if text.startswith("<?xml") else f"Result code: {code}")
        elif failure and not text:
            raise failure  # There is nothing to write, so an earlier output file stays.
    if failure:
        raise failure


def _flags_in(usage: str) -> dict[str, bool]:
    """Returns the flags of a usage line, each with whether it is required."""
    return {word.strip("[]"): word.startswith("-") for word in usage.split() if word.startswith(("-", "[-"))}


def _parse(arguments: list[str]) -> dict[str, str]:
    """Parses the arguments by hand, since option parsers take an unknown `-word` for a row of one-letter flags."""
    known = [*_SWITCHES, *_flags_in(" ".join([_SIGN_IN, _ANYWHERE, *COMMANDS.values()]))]
    spellings = {flag.lower(): flag for flag in known}
    flags: dict[str, str] = {}
    waiting = arguments[::-1]
    while waiting:
        word = waiting.pop()
        last = next(reversed(flags), "IAAdmin")
        if (flag := spellings.get(word.lower())) is None:
            if word[:1] != "-" or not word[1:].isalpha() or last == "-password":  # It may be part of the password.
                raise AssayError(
                    f"What follows {last} is not understood. Put a value with spaces in quotes; see -help."
                )
            raise AssayError(f"The flag {word} is not supported. -help lists those that are.")
        if flag in flags:
            raise AssayError(f"{flag} is given twice.")
        has_value = bool(waiting) and (flag == "-password" or waiting[-1].lower() not in spellings)
        if flag in _SWITCHES:
            flags[flag] = ""
        elif has_value:
            flags[flag] = waiting.pop()
        elif flag == "-nbOfConcurrentTables":
            flags[flag] = "2"  # This flag alone may stand without a value.
        else:
            raise AssayError(f"{flag} needs a value.")
    return flags


def _command(flags: dict[str, str]) -> str:
    commands = [flag for flag in flags if flag in COMMANDS]
    if len(commands) != 1:
        raise AssayError("Give one command, such as -batchAnalysis or -getStatus. -help lists them.")
    usage = f"{_SIGN_IN} {commands[0]} {COMMANDS[commands[0]]} {_ANYWHERE}"
    takes = _flags_in(usage)
    faults = [f"{flag} is missing" for flag, is_required in takes.items() if is_required and flag not in flags]
    faults += [f"{flag} does not go with {commands[0]}" for flag in flags if flag not in takes]
    if faults:
        raise AssayError(f"{faults[0]}. Write: IAAdmin {usage}")
    return commands[0]


@contextlib.contextmanager
def _output(flags: dict[str, str]) -> Iterator[Callable[[str], object]]:
    """Gives a function that writes a line. An output file that cannot be written is refused before any task starts."""
    if "-output" not in flags:
        yield lambda text: print(text, flush=True)
        return
    from assay.files import check_not_input, replacing

    path = Path(flags["-output"])
    lines = list[str]()
    check_not_input(path, [flags.get("-content"), flags.get("-projectContent")])
    if path.is_dir():
        raise AssayError(f"Cannot write {path}: it is a folder.")
    with replacing(path) as aside:
        yield lines.append
        aside.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
