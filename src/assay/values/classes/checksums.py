"""Check digits. Those that are tried on columns of plain integers are written out, since stdnum is slow to load."""

from functools import cache
from importlib import import_module
from itertools import cycle
from operator import mul
from types import ModuleType

from assay.values.classes.model import Test

_NOT_DIGITS = bytes(byte for byte in range(256) if byte not in b"0123456789")
_VALUES = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED = bytes.maketrans(bytes(range(10)), bytes([0, 2, 4, 6, 8, 1, 3, 5, 7, 9]))


def digits_of(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(None, _NOT_DIGITS)


def passes_luhn(text: str) -> bool:
    values = digits_of(text).translate(_VALUES)
    return (sum(values[::-2]) + sum(values[-2::-2].translate(_DOUBLED))) % 10 == 0


def weighted(modulus: int, *weights: int, remainders: tuple[int, ...] = (0,)) -> Test:
    """Returns a test of the digits' weighted sum. The weights start at the last digit, and repeat."""

    def passes(text: str) -> bool:
        return sum(map(mul, digits_of(text).translate(_VALUES)[::-1], cycle(weights))) % modulus in remainders

    return passes


def stdnum(*modules: str) -> Test:
    return lambda text: any(_module(name).is_valid(text) for name in modules)


@cache
def _module(name: str) -> ModuleType:
    return import_module(f"stdnum.{name}")
