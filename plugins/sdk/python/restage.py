"""What a Restage plugin in Python is written with. It imports nothing of the sandbox's, so a
plugin can be tested with any Python."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

Row = Mapping[str, Any]
"""Values by column: `None`, `bool`, `int`, `float`, `Decimal`, `str`, `bytes`, `date`, `time` or
`datetime`."""


class Transform(ABC):
    """A stage type that reads some columns of each row and writes others. The rest pass by.

    Make it a dataclass. Its fields are its settings, each a `str`, `int`, `float` or `bool`, or a
    list of one of those, and its docstring is its help. `STAGES` in `plugin.py` lists the classes.
    """

    NAME: ClassVar[str]
    """What users write after `type =`."""
    PARALLEL: ClassVar[bool] = False
    """It keeps nothing from one row to the next, so each worker may have its own."""
    NEEDS: ClassVar[Mapping[str, Sequence[str]]] = {}
    """What it asks the project to grant, such as `{"http": ["api.example.com"]}`."""

    @abstractmethod
    def reads(self) -> Sequence[str]:
        """The names of the columns that `row` is given."""

    @abstractmethod
    def writes(self) -> Mapping[str, str]:
        """The SQL type of each column that `row` returns, in place of the input's or after them."""

    @abstractmethod
    def row(self, row: Row) -> Row | None:
        """The written columns, or `None` to leave the row out. An exception makes it a bad row."""
