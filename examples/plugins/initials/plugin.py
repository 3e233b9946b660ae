from dataclasses import dataclass, field

from restage import Row, Transform


@dataclass
class Initials(Transform):
    """Adds the first letters of a name's words."""

    NAME = "initials"
    PARALLEL = True

    column: str = field(metadata={"description": "The column that holds the name."})
    into: str = field(default="letters", metadata={"description": "The column to add."})

    def reads(self) -> list[str]:
        return [self.column]

    def writes(self) -> dict[str, str]:
        return {self.into: "varchar(8)"}

    def row(self, row: Row) -> Row:
        name = row[self.column]
        return {self.into: name and "".join(word[0].upper() for word in name.split())}


STAGES = [Initials]
