"""Pairs of 32-bit numbers, each packed into one integer, so that NumPy can sort, count and look up whole pairs."""

from assay.values.buffers import Ints


def packed(first: Ints, second: Ints) -> Ints:
    return first << 32 | second


def firsts_of(pairs: Ints) -> Ints:
    return pairs >> 32


def seconds_of(pairs: Ints) -> Ints:
    return pairs & 0xFFFFFFFF
