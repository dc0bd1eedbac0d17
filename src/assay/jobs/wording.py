"""Readers and profiles recommend a command's flags. In a job, those are options of a step."""

import re

_OPTIONS = {
    r"--day-first or --month-first": "`day_first` on the read step",
    r"--decimal-comma or --decimal-point": "`decimal_comma` on the read step",
    r"--latest-year": "`latest_year` on the read step",
    r"--max-malformed (\d+) \(in a job[^)]*\)": r"`max_malformed: \1` on the read step",
    r"--no-header": "`header: false`",
    r"--header-row": "`header_row`",
    r"--(table|delimiter|encoding|sample|seed)": r"`\1`",
}


def in_job_words(message: str) -> str:
    for flag, option in _OPTIONS.items():
        message = re.sub(rf"(?<!\S){flag}(?![\w-])", option, message)
    return message.replace("Pass `", "Set `").replace("pass `", "set `")
