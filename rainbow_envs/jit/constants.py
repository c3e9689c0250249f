"""Records in which some fields are constants, so that the compiler can fold them into the code.

The rules go on reading `state.num_players`. Given such a record, they compile for that one number.
`shortcuts.py` teaches Numba to reach its fields.
"""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numba import extending


class FixedRecord(numba.types.Type):  # type: ignore[misc]
    """The type of a record whose `constants` are known. Compiled code may not assign to them."""

    def __init__(self, dtype: np.dtype[Any], constants: Mapping[str, int]) -> None:
        self.record, self.constants = numba.from_dtype(dtype), dict(constants)
        super().__init__(f"Fixed({self.record}, {self.constants})")

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return "Fixed", (self._code,)


def fixed(record: Any, kind: FixedRecord | None) -> Any:
    """The same record, as that type. The caller vouches that it holds those constants."""
    return record


@extending.type_callable(fixed)  # type: ignore[untyped-decorator]
def _type_of_fixed(context: Any) -> Any:
    def result(record: Any, kind: Any) -> Any:
        if kind == numba.types.none:
            return record
        return kind.instance_type if kind.instance_type.record == record else None

    return result


extending.lower_builtin(fixed, numba.types.Record, numba.types.Any)(lambda *call: call[-1][0])
extending.register_model(FixedRecord)(lambda models, kind: models.lookup(kind.record))
