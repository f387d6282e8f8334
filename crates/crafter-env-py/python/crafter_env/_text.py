"""A space of text that works in the shared memory of `AsyncVectorEnv`.

That class reads its shared memory once, and counts on getting a view that follows the workers' writes. Strings are
no such view, so with Gymnasium's own `Text` every observation is the memory's first content.
"""

from collections.abc import Callable, Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory


class Text(spaces.Text):
    """As Gymnasium's."""


class _SharedTexts(Sequence[str]):
    """The texts that are in shared memory now. A deep copy, which `AsyncVectorEnv` returns by default, is a tuple."""

    def __init__(self, read: Callable[[], tuple[str, ...]]) -> None:
        self._read = read

    def __len__(self) -> int:
        return len(self._read())

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return self._read()


@read_from_shared_memory.register(Text)
def _read_texts(space: Text, shared_memory: Any, n: int = 1) -> Any:
    read: Callable[..., Any] = read_from_shared_memory.dispatch(spaces.Text)
    return _SharedTexts(lambda: read(space, shared_memory, n))
