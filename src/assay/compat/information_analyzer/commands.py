"""Sends each of `IAAdmin`'s commands to the server, and turns the reply into the lines to print."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from assay.compat.information_analyzer import API_PATH
from assay.compat.information_analyzer.markup import MOST_BYTES, document, parse, whole_number
from assay.errors import AssayError
from assay.report.text import printable
from assay.workspace.client import Client

MOST_AT_ONCE = 16
_HEADER = "ScheduledTaskId\tTaskType"
_READS = {
    "-getProjects": "projects",
    "-getProject": "project",
    "-getColumnAnalysisResults": "columnAnalysis/results",
    "-getFrequencyDistribution": "columnAnalysis/frequencyDistribution",
    "-getFormatDistribution": "columnAnalysis/formatDistribution",
    "-getDataQualityAnalysisResults": "dataQualityAnalysis/results",
    "-getKeyAnalysisResults": "keyAnalysis/results",
    "-getExecutionHistory": "executableRule/executionHistory",
    "-getOutputTable": "executableRule/outputTable",
    "-getMetricResults": "metric/executionHistory",
}
_PARAMETERS = ("-projectName", "-columnName", "-tableName", "-ruleName", "-metricName", "-nbOfRows", "-scheduleID")
_STATUS_FIELDS = ("executionId", "executionDate", "executionTime", "status", "progress")


class ServerRefusalError(AssayError):
    """The server answered with an error. `code` is the HTTP status, which `-v` prints."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class AdminClient:
    def __init__(self, url: str, user: str, password: str) -> None:
        self._client = Client(url, user, password)

    def run(self, command: str, flags: Mapping[str, str]) -> Iterator[str]:
        """Yields the lines to print, as they become known."""
        query = {flag[1:]: flags[flag].encode(errors="replace").decode() for flag in _PARAMETERS if flag in flags}
        match command:
            case "-batchAnalysis":
                yield from self._batch(flags)
            case "-generateXML":
                yield self._expanded(flags).rstrip()
            case "-runTasks":
                yield from [_HEADER, *_scheduled(self._send("POST", "executeTasks", _read(flags["-content"])))]
            case "-create" | "-update":
                if tasks := _scheduled(self._send("POST", command[1:], _read(flags["-projectContent"]))):
                    yield from [_HEADER, *tasks]
            case "-getStatus":
                yield from _status(self._send("GET", "analysisStatus", query=query))
            case "-cancelTask":
                self._send("POST", "cancelTask", query=query)
            case _:
                yield self._send("GET", _READS[command], query=query).rstrip()

    def _send(
        self, verb: str, path: str, xml: bytes | str | None = None, query: Mapping[str, str] | None = None
    ) -> str:
        headers = {"Content-Type": "application/xml"} if xml else None
        reply = self._client.send(verb, f"{API_PATH}/{path}", content=xml, params=query, headers=headers)
        kind = reply.headers.get("content-type", "").partition(";")[0]
        if reply.status_code == 200 and kind == "application/xml":
            return reply.text
        message = f"The server answered {reply.status_code}, but not as Assay does. Check -url."
        if reply.is_error and kind == "text/plain":
            message = reply.text
        elif reply.is_error and reply.text.startswith('{"message":'):  # The sign-in and limits reply in JSON.
            message = reply.json()["message"]
        raise ServerRefusalError(message, reply.status_code)

    def _expanded(self, flags: Mapping[str, str]) -> str:
        """Returns the tasks of a table list as XML, after the server has resolved every name in it."""
        from assay.compat.information_analyzer.table_list import (
            UNREGISTERED,
            as_project,
            line_at_fault,
            read_table_list,
        )

        sections = read_table_list(_read(flags["-content"]), flags["-content"])
        project = as_project(flags["-projectName"], sections, classes="-noDataClasses" not in flags)
        query = {"registerIfRequired": "true"} if "-registerIfRequired" in flags else None
        try:
            return self._send("POST", "expandTasks", document(project), query)
        except ServerRefusalError as refusal:
            message = str(refusal)
            line = line_at_fault(sections, message)
            if line is None:
                raise
            if "-batchAnalysis" in flags and UNREGISTERED in message:
                message += " -registerIfRequired also registers it."
            raise ServerRefusalError(f"{flags['-content']}, line {line}: {message}", refusal.code) from None

    def _batch(self, flags: Mapping[str, str]) -> Iterator[str]:
        """Checks every name, and then submits the tasks. A refusal stops it, but all that did start is printed."""
        from assay.compat.information_analyzer.table_list import in_requests

        at_once = min(whole_number(flags.get("-nbOfConcurrentTables", "1"), "-nbOfConcurrentTables"), MOST_AT_ONCE)
        requests = map(document, in_requests(parse(self._expanded(flags))))
        yield _HEADER
        sent: deque[Future[str]] = deque()
        refusal = None
        with ThreadPoolExecutor(at_once) as pool:
            while True:
                for xml in itertools.islice(requests, 0 if refusal else at_once - len(sent)):
                    sent.append(pool.submit(self._send, "POST", "executeTasks", xml))
                if not sent:
                    break
                try:
                    yield from _scheduled(sent.popleft().result())
                except AssayError as error:
                    refusal = refusal or error
        if refusal:
            raise refusal


def _read(name: str) -> bytes:
    from assay.documents import read_small_file

    return read_small_file(Path(name), MOST_BYTES)


def _scheduled(report: str) -> list[str]:
    return [
        printable(f"{each.get('scheduleId')} {each.get('taskType')}") for each in parse(report).iter("ScheduledTask")
    ]


def _status(schedule: str) -> Iterator[str]:
    for execution in parse(schedule).iter("TaskExecution"):
        yield from (printable(f"{name[0].upper()}{name[1:]} = {execution.get(name, '')}") for name in _STATUS_FIELDS)
        yield "Jobs:"
        for job in execution.iter("Job"):
            cause = job.findtext("JobLog")
            yield printable(f"    {job.get('name')}: {job.get('status')}" + (f": {cause}" if cause else ""))
