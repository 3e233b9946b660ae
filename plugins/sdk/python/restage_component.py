"""Joins the classes that `plugin.py` lists to the contract in `wit/`."""

import dataclasses
import datetime
import decimal
import json
import typing
from collections.abc import Callable
from typing import Any

import plugin
from componentize_py_types import Err
from restage import Transform
from wit_world import exports
from wit_world.exports import activity, catalog, stage
from wit_world.imports import cells, rows, types

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
PARSERS: dict[type, Callable[[str], Any]] = {
    types.DataType_Boolean: lambda text: text == "true",
    types.DataType_Tinyint: int,
    types.DataType_Smallint: int,
    types.DataType_Integer: int,
    types.DataType_Bigint: int,
    types.DataType_Real: float,
    types.DataType_Double: float,
    types.DataType_Decimal: decimal.Decimal,
    types.DataType_Varbinary: lambda text: bytes.fromhex(text[2:]),
    types.DataType_Date: datetime.date.fromisoformat,
    types.DataType_Time: datetime.time.fromisoformat,
    types.DataType_Timestamp: datetime.datetime.fromisoformat,
    types.DataType_Timestamptz: datetime.datetime.fromisoformat,
}


def setting_schema(hint: Any) -> dict[str, Any]:
    inner = [part for part in typing.get_args(hint) if part is not type(None)]
    if typing.get_origin(hint) is list:
        return {"type": "array", "items": setting_schema(inner[0])}
    return setting_schema(inner[0]) if inner else {"type": JSON_TYPES[hint]}


def offer(kind: Any) -> catalog.Offer:
    hints, fields = typing.get_type_hints(kind), [f for f in dataclasses.fields(kind) if f.init]
    schema = {
        "type": "object",
        "description": kind.__doc__,
        "properties": {f.name: setting_schema(hints[f.name]) | dict(f.metadata) for f in fields},
        "required": [
            f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING
        ],
    }
    needs = [(catalog.Grant[key.upper()], one) for key, all in kind.NEEDS.items() for one in all]
    return catalog.Offer(kind.NAME, json.dumps(schema), [], needs)


def find(fields: list[types.Field], name: str) -> int | None:
    """As everywhere in Restage: the same spelling, or else the only one that differs in case."""
    same = [at for at, field in enumerate(fields) if field.name == name]
    alike = [at for at, field in enumerate(fields) if field.name.lower() == name.lower()]
    return (same or alike)[0] if same or len(alike) == 1 else None


def to_text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, str):
        value.encode()  # Half of a character raises here, where it makes one bad row.
    elif isinstance(value, list | dict | set | tuple):
        raise TypeError(f"a column holds no {type(value).__name__}")
    return None if value is None else str(value)


def copy(name: str, schema: types.Schema) -> stage.OutputPlan:
    passes = [[stage.ColumnSource(0, at)] for at in range(len(schema.fields))]
    return stage.OutputPlan(name, types.Schema(list(schema.fields), [], schema.open), passes)


class Catalog(exports.Catalog):
    def stages(self) -> list[catalog.Offer]:
        return [offer(kind) for kind in plugin.STAGES]

    def activities(self) -> list[catalog.Offer]:
        return []


class Activity(exports.Activity):
    """The contract needs it, but with no activity types on offer it is never called."""

    def check(self, type_name: str, settings: str) -> list[catalog.Problem]:
        raise NotImplementedError

    def run(self, type_name: str, settings: str) -> activity.Outcome:
        raise NotImplementedError


class Running:
    """One planned transform."""

    def __init__(self, transform: Transform, given: types.Schema) -> None:
        self.transform, self.output = transform, copy("", given)
        self.reads: dict[str, tuple[int, Callable[[str], Any]]] = {}
        for name in transform.reads():
            if (at := find(given.fields, name)) is not None:
                self.reads[name] = (at, PARSERS.get(type(given.fields[at].ty), str))
            elif not given.open:
                known = ", ".join(f"`{field.name}`" for field in given.fields)
                raise ValueError(f"the input has no column `{name}`; there are {known}")
        self.writes = {name: self.add_output(name, ty) for name, ty in transform.writes().items()}

    def add_output(self, name: str, ty: str) -> int:
        fields = self.output.schema.fields
        found = find(fields, name)
        at, name = (len(fields), name) if found is None else (found, fields[found].name)
        fields[at : at + 1] = [types.Field(name, cells.type_named(ty), True, None)]
        self.output.passes[at : at + 1] = [[]]
        return at

    def row(self, texts: dict[str, str | None]) -> dict[str, str | None] | None:
        given = {n: None if t is None else self.reads[n][1](t) for n, t in texts.items()}
        returned = self.transform.row(given)
        if returned is None:
            return None
        if strays := [name for name in returned if name not in self.writes]:
            raise ValueError(f"`{strays[0]}` is not among the columns that it writes")
        return {name: to_text(value) for name, value in returned.items()}

    def push(self, batch: rows.Batch) -> None:
        texts = {name: cells.texts(batch, at) for name, (at, _) in self.reads.items()}
        results: dict[int, dict[str, str | None]] = {}
        bad: dict[int, str] = {}
        for row in range(count := batch.rows()):
            try:
                if (result := self.row({n: t[row] for n, t in texts.items()})) is not None:
                    results[row] = result
            except Exception as error:
                bad[row] = f"{type(error).__name__}: {error}"
        fields = self.output.schema.fields
        pieces: list[rows.Piece] = [rows.Piece_Keep((0, at)) for at in range(len(fields))]
        for name, at in self.writes.items():
            values = [results.get(row, {}).get(name) for row in range(count)]
            column, misfits = cells.parse(fields[at].ty, values)
            pieces[at] = rows.Piece_Fresh((fields[at].ty, column))
            bad = {row: f"column `{name}`: {why}" for row, why in misfits} | bad
        rows.reject(batch.select(sorted(bad)), [bad[row] for row in sorted(bad)])
        with rows.Batch.build(count, [batch], pieces) as whole:
            rows.emit(0, whole.select([row for row in results if row not in bad]))


class Stage(exports.Stage):
    running: typing.ClassVar[Running]

    def plan(self, request: stage.Request) -> stage.StagePlan:
        kind: Any = next(kind for kind in plugin.STAGES if request.type_name == kind.NAME)
        try:
            if len(request.inputs) != 1:
                raise ValueError(f"a {kind.NAME} stage takes one input")
            given = request.inputs[0].schema
            Stage.running = running = Running(kind(**json.loads(request.settings)), given)
        except Exception as error:
            message = str(error.value if isinstance(error, Err) else error)
            raise Err([catalog.Problem("", None, message, None)]) from error
        reading = stage.InputPlan([at for at, _ in running.reads.values()], 0, True)
        return stage.StagePlan(
            inputs=[reading],
            outputs=[running.output],
            rejects=copy("rejects", given),
            reading=stage.Reading.NEVER,
            parallel=kind.PARALLEL,
            writes=False,
        )

    def push(self, input: int, rows: rows.Batch) -> None:
        with rows:
            Stage.running.push(rows)

    def start(self) -> bytes:
        return b""

    def announce(self) -> list[types.Schema]:
        return [Stage.running.output.schema]

    def open(self, opening: stage.Opening) -> None:
        pass

    def end(self, input: int) -> None:
        pass

    def split(self) -> stage.Part | None:
        return None

    def read(self, part: stage.Part) -> None:
        pass
