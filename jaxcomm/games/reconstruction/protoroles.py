"""Read the Semantic Proto-Roles annotations as events.

The data are by Reisinger, Rudinger, Ferraro, Harman, Rawlins and Van Durme (2015), under
CC BY-SA 4.0, from http://decomp.io/projects/semantic-proto-roles/.
"""

import io
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxcomm.errors import InputError, require
from jaxcomm.limits import require_readable_text

ROLES = ("agent", "patient", "misc")
"""What PropBank's arguments 0, 1 and 2 are called. Higher arguments are left out."""

PROPERTIES = (
    "awareness",
    "change_of_location",
    "change_of_state",
    "changes_possession",
    "created",
    "destroyed",
    "existed_after",
    "existed_before",
    "existed_during",
    "exists_as_physical",
    "instigation",
    "location_of_event",
    "makes_physical_contact",
    "manipulated_by_another",
    "predicate_changed_argument",
    "sentient",
    "stationary",
    "volition",
)

VALUES = 4
"""A property is inapplicable (0), unlikely (1), undecided (2) or likely (3)."""

_EVENT = ["Sentence.ID", "Pred.Token"]
_ENTITY = [*_EVENT, "Arg"]
_MENTION = [*_ENTITY, "Arg.Pos"]
_COLUMNS = [*_MENTION, "Roleset", "Property", "Response", "Applicable"]
# For each column with a closed set of entries: what they stand for, and how to describe them.
_CODES: dict[str, tuple[dict[str, int], str]] = {
    "Arg": ({str(arg): arg for arg in range(6)}, "0 to 5"),
    "Property": ({name: i for i, name in enumerate(PROPERTIES)}, "one of the 18 properties"),
    "Response": ({"1": 1, "2": 1, "3": 2, "4": 3, "5": 3}, "1 to 5"),
    "Applicable": ({"false": 0, "true": 1}, "True or False"),
}


@dataclass(frozen=True, eq=False)
class Events:
    """Events, each a relation among up to three entities. An absent entity's values are 0."""

    relation: Int[np.ndarray, " event"]
    entities: Int[np.ndarray, "event role property"]
    present: Bool[np.ndarray, "event role"]

    @property
    def relations(self) -> int:
        """How many relations there are; they are numbered from 0."""
        return int(self.relation.max()) + 1


def read_events(path: str | Path) -> Events:
    """The events of `protoroles_eng_pb.tar.gz`, or of the TSV file inside it."""
    try:
        return _events(_coded(_table(Path(path))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _table(path: Path) -> pd.DataFrame:
    """The columns that matter, as tidied text, indexed by line number."""
    try:
        # Read as data, the header fixes the row length, and blank lines keep their numbers.
        cells = pd.read_csv(
            _source(path),
            compression=None,
            sep="\t",
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
        )
    except InputError:
        raise
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"cannot read it as tab-separated UTF-8 text: {reason}") from None
    header = [name.strip().lower() for name in cells.iloc[0]]
    require(len(header) > 1, "line 1 must be the column names, separated by tabs")
    for name in _COLUMNS:
        found = header.count(name.lower())
        require(found == 1, f"column {name} is {'repeated in' if found else 'missing from'} line 1")
    table = pd.DataFrame(
        {name: cells[header.index(name.lower())].str.strip().str.lower() for name in _COLUMNS}
    )
    table.index += 1
    return table[(table != "").any(axis=1)].iloc[1:]


def _source(path: Path) -> Path | io.BytesIO:
    require_readable_text(path.stat().st_size)
    if not tarfile.is_tarfile(path):
        return path
    with tarfile.open(path) as archive:
        tables = []
        for member in archive:
            require_readable_text(member.offset_data + member.size)
            # macOS puts a "._" companion beside each file.
            if member.name.endswith(".tsv") and not PurePosixPath(member.name).match("._*"):
                tables.append(archive.extractfile(member))
        if len(tables) != 1 or tables[0] is None:
            raise InputError(f"the archive must hold one .tsv file, and holds {len(tables)}")
        return io.BytesIO(tables[0].read())


def _coded(table: pd.DataFrame) -> pd.DataFrame:
    """The table with numbers in place of its closed columns, once every cell is checked."""
    for name in _COLUMNS:
        _refuse(table, table[name] == "", f"{name} is empty")
    coded = table.copy()
    for name in ("Pred.Token", "Arg", "Response"):
        coded[name] = table[name].str.removesuffix(".0")

    def check(name: str, valid: pd.Series, expected: str) -> None:
        if not valid.all():
            _refuse(table, ~valid, f"{name} must be {expected}, not {table[name][~valid].iat[0]!r}")

    check("Pred.Token", coded["Pred.Token"].str.fullmatch("[0-9]+"), "a whole number")
    for name, (codes, expected) in _CODES.items():
        coded[name] = coded[name].map(codes)
        check(name, coded[name].notna(), expected)
    return coded.astype(dict.fromkeys(_CODES, int))


def _events(rows: pd.DataFrame) -> Events:
    rows = rows[rows["Arg"] < len(ROLES)]
    _refuse(rows, rows.duplicated([*_MENTION, "Property"]), "a second row for the same Property")
    _refuse(
        rows,
        rows.groupby(_MENTION)["Property"].transform("size") < len(PROPERTIES),
        f"fewer than the {len(PROPERTIES)} properties have a row with this {', '.join(_MENTION)}",
    )
    # An entity that is mentioned in two places has two sets of answers, and neither is preferred.
    rows = rows[rows.groupby(_ENTITY)["Arg.Pos"].transform("nunique") == 1]
    by_event = rows.groupby(_EVENT)
    _refuse(
        rows,
        rows["Roleset"] != by_event["Roleset"].transform("first"),
        "Roleset differs from that of an earlier row for the predicate",
    )
    event, role, feature = (
        column.to_numpy(int) for column in (by_event.ngroup(), rows["Arg"], rows["Property"])
    )
    entities = np.zeros((by_event.ngroups, len(ROLES), len(PROPERTIES)), np.int8)
    entities[event, role, feature] = rows["Response"] * rows["Applicable"]
    present = np.zeros(entities.shape[:2], bool)
    present[event, role] = True
    kept = entities.any(axis=(1, 2))
    require(kept.any(), "it has no event with an applicable property")
    relation, _ = pd.factorize(by_event["Roleset"].first()[kept], sort=True)
    return Events(relation, entities[kept], present[kept])


def _refuse(rows: pd.DataFrame, wrong: pd.Series, reason: str) -> None:
    """Stop at the first wrong row, if there is one."""
    if wrong.any():
        line = wrong.idxmax()
        raise InputError(f"line {line} (sentence {rows.at[line, 'Sentence.ID']!r}): {reason}")
