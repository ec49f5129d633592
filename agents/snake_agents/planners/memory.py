"""A dictionary that forgets what has not been written for a long time."""

from typing import Generic, TypeVar

Value = TypeVar("Value")
GENERATION_BYTES = 40 * 2**20
ENTRY_BYTES = 200  # what Python adds to an entry, roughly


class Memory(Generic[Value]):
    def __init__(self) -> None:
        self.newer: dict[bytes, Value] = {}
        self._older: dict[bytes, Value] = {}
        self._used, self._limit = 0, GENERATION_BYTES

    def get(self, key: bytes) -> Value | None:
        return self.newer.get(key) or self._older.get(key)

    def put(self, key: bytes, value: Value, size: int) -> None:
        self.make_room(1, len(key) + size)
        self.newer[key] = value

    def make_room(self, entries: int, size: int) -> None:
        """Call before writing a batch to `newer`. The last few batches are kept, however large."""
        size += entries * ENTRY_BYTES
        self._limit = max(self._limit, 4 * size)
        if self._used > self._limit:
            self._older, self.newer, self._used = self.newer, {}, 0
        self._used += size
