"""Reads sample options from a table list's line or from XML, and writes them as XML or for Assay."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.markup import element, number, whole_number
from assay.errors import AssayError

_TAKES = {"sequential": ("size",), "every_nth": ("size", "nthValue"), "random": ("size", "percent", "seed")}
_FORMS = "Write sequential,SIZE or every_nth,SIZE,N or random,SIZE,PERCENT,SEED."
_NO_LIMIT = str(2**31 - 1)


@dataclass(frozen=True)
class Sampling:
    method: str
    size: int
    step: int | None = None
    percent: Decimal | None = None
    seed: int | None = None

    def for_assay(self) -> str:
        """Returns the sample as `--sample` takes it."""
        parts = (self.method, self.size, self.step, self.percent and f"{self.percent:f}%")
        return ",".join(str(part) for part in parts if part)

    def as_xml(self) -> Element:
        percent = self.percent and f"{self.percent / 100 if self.percent < 1 else self.percent:f}"
        return element(
            "SampleOptions", type=self.method, size=self.size, percent=percent, seed=self.seed, nthValue=self.step
        )


def from_line(line: str) -> Sampling:
    """Parses `TYPE,SIZE,PERCENT,SEED,N`. N may also stand third, as it does in all of the vendor's examples."""
    method, *fields = (field.strip() for field in re.split(r"[,;\t]", line.rstrip(",;\t ")))
    if len(fields) > 4:
        raise AssayError(f"The sample options have too many parts. {_FORMS}")
    is_third = _method(method) == "every_nth" and len(fields) == 2
    names = ("size", "nthValue") if is_third else ("size", "percent", "seed", "nthValue")
    return _sampling(method, dict(zip(names, fields, strict=False)))


def from_xml(options: Element) -> Sampling:
    given = {name.replace("nthvalue", "nthValue"): value.strip() for name, value in options.attrib.items()}
    return _sampling(given.pop("type", ""), given)


def _method(text: str) -> str:
    if (method := re.sub(r"[- ]", "_", text.lower())) not in _TAKES:
        raise AssayError(f"{text!r} is no type of sample. {_FORMS}")
    return method


def _sampling(method: str, fields: Mapping[str, str]) -> Sampling:
    method = _method(method)
    # Programs fill the fields that a type does not use with zeros.
    given = {name: text for name, text in fields.items() if (text if name in _TAKES[method] else text.strip("0."))}
    if extra := given.keys() - _TAKES[method]:
        raise AssayError(f"A sample of the type {method} takes no {min(extra)}. {_FORMS}")
    if "percent" in given:
        given.setdefault("size", _NO_LIMIT)
    for name in ("size", "nthValue"):
        if name in _TAKES[method] and name not in given:
            raise AssayError(f"A sample of the type {method} needs its {name}. {_FORMS}")
    return Sampling(
        method,
        whole_number(given["size"], "A sample's size"),
        whole_number(given["nthValue"], "A sample's N") if "nthValue" in given else None,
        _percent(given["percent"]) if "percent" in given else None,
        whole_number(given["seed"], "A sample's seed", 0) if "seed" in given else None,
    )


def _percent(text: str) -> Decimal:
    """Parses a percentage. The vendor writes a tenth both as 10 and as 0.10."""
    percent = number(text.removesuffix("%"), "A sample's percent")
    if not 0 < percent <= 100:
        raise AssayError(f"A sample's percent is above 0 and at most 100; not {text!r}.")
    return percent * 100 if percent < 1 and not text.endswith("%") else percent
