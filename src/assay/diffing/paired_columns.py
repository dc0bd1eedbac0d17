"""Which columns of two tables are compared with each other, as their names and the user's options say."""

from collections.abc import Sequence
from dataclasses import dataclass

from assay.diffing.model import DiffOptions
from assay.diffing.names import named_by, pair_names, spelt
from assay.errors import AssayError, unknown_name


@dataclass(frozen=True)
class PairedColumns:
    names: dict[str, str]
    """For each column that is compared, its name on the left and its name on the right."""
    only_left: list[str]
    only_right: list[str]
    ignored: list[str]
    sides: Sequence[Sequence[str]]
    """All columns of each table."""

    @classmethod
    def of(cls, sides: Sequence[Sequence[str]], options: DiffOptions, *, is_alone: bool) -> "PairedColumns":
        """`is_alone` says that no other tables are compared, so that each option must be meant for these."""
        left, right = sides
        wished = ((spelt(old, left), spelt(new, right)) for old, new in options.rename.items())
        renamed = {old: new for old, new in wished if old and new}
        by_name = pair_names(
            [name for name in left if name not in renamed], [name for name in right if name not in renamed.values()]
        )
        partners = renamed | by_name
        taken = set(partners.values())
        every = [*((name, partners.get(name)) for name in left), *((None, name) for name in right if name not in taken)]
        ignored = [{name for pattern in options.ignore for name in named_by(pattern, side)} for side in sides]
        paired = cls({}, [], [], [], sides)
        for own, other in every:
            name = own or other or ""
            if own in ignored[0] or other in ignored[1]:
                paired.ignored.append(name)
            elif own and other:
                paired.names[own] = other
            else:
                (paired.only_left if own else paired.only_right).append(name)
        if is_alone:
            refuse_unknown(options, [paired])
        return paired

    @property
    def by_own_name(self) -> list[dict[str, str]]:
        """Gives for each side the left's name of each of its columns that is compared."""
        return [{left: left for left in self.names}, {right: left for left, right in self.names.items()}]

    def on_the_left(self, name: str) -> str | None:
        """Gives the compared column that a user means, by the name that either side has for it."""
        return next((own[found] for own in self.by_own_name if (found := spelt(name, own))), None)


def refuse_unknown(options: DiffOptions, tables: Sequence[PairedColumns]) -> None:
    """Refuses an option that names a column which no table has, since it is most likely misspelt."""
    left, right = (list(dict.fromkeys(name for each in tables for name in each.sides[at])) for at in (0, 1))
    both = list(dict.fromkeys([*left, *right]))
    for flag, names, known, where in (
        ("--rename", options.rename, left, "the left side"),
        ("--rename", options.rename.values(), right, "the right side"),
        ("--key", options.key, both, "either side"),
    ):
        for name in names:
            if not any(spelt(name, [each]) for each in known):
                raise AssayError(f"{flag}: {unknown_name('column', name, known, where=where)}")
    for pattern in options.ignore:
        if not any(named_by(pattern, [name]) for name in both):
            raise AssayError(f"--ignore: {unknown_name('column', pattern, both, where='either side')}")
    if len(set(map(str.casefold, options.rename.values()))) < len(options.rename):
        raise AssayError("--rename gives two columns the same name.")
    if not any(all(map(each.on_the_left, options.key)) for each in tables):
        raise AssayError("--key: Both sides must have each of its columns. Pair them with --rename, and ignore none.")
