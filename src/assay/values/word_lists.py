"""Reads the lists of wordfreq. To import it would also load its tokenisers, which takes a tenth of a second."""

import gzip
import importlib.util
from pathlib import Path
from typing import Literal

import msgpack


def word_lists(size: Literal["small", "large"]) -> dict[str, Path]:
    """Returns the file of each language. All have a small list, and about half have a large one."""
    package = importlib.util.find_spec("wordfreq")
    assert package
    files = Path(str(package.origin)).with_name("data").glob(f"{size}_*.msgpack.gz")
    return {path.name.removeprefix(f"{size}_").removesuffix(".msgpack.gz"): path for path in files}


def bands_of(path: Path) -> list[list[str]]:
    """Each band of words is a hundredth of a power of ten rarer than the one before. The first has the frequency 1."""
    bands: list[list[str]] = msgpack.unpackb(gzip.decompress(path.read_bytes()))[1:]  # after a header
    return bands
