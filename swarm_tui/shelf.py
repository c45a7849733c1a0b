"""Lists whose old items lie on disk until they are wanted, so that a long session stays small."""

import os
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar, overload

T = TypeVar("T")


class Shelf:
    """A file with no name. Only this process can read or write it, and it goes with the process."""

    def __init__(self, folder: Path) -> None:
        self.size = 0
        self._folder = folder
        self._file: IO[bytes] | None = None

    def put(self, data: bytes) -> int:
        """Return where the data starts. A full disk raises `OSError`."""
        if self._file is None:
            self._file = TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self.size
        if os.pwrite(self._file.fileno(), data, start) < len(data):
            raise OSError("The disk took only a part.")
        self.size += len(data)
        return start

    def get(self, start: int, length: int) -> bytes:
        assert self._file
        return os.pread(self._file.fileno(), length, start)


@dataclass(frozen=True, slots=True)
class _Page:
    shelf: Shelf
    start: int
    length: int
    first: int
    """The position in its list of the first item."""
    staying: tuple[tuple[int, Any], ...]
    """The items that cannot be stored, each with its place on the page."""

    def load(self) -> list[Any]:
        items: list[Any] = pickle.loads(self.shelf.get(self.start, self.length))
        for place, item in self.staying:
            items[place] = item
        return items


class ShelvedList(MutableSequence[T]):
    """A list whose start can be put on a shelf. Whoever uses it notices nothing but equal copies.

    Iterating and slicing leave the shelved items where they are. Taking or changing one item
    brings it back into memory, with all that follow it.
    """

    __slots__ = ("_first_in_use", "_pages", "_shelved", "_tail")

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._pages: tuple[_Page, ...] = ()
        self._shelved = 0
        """How many items are on those pages."""
        self._tail = list(items)
        self._first_in_use: int | None = None
        """The lowest position that was taken or changed since the last `shelve`."""

    @property
    def in_memory(self) -> int:
        return len(self._tail)

    def shelve(
        self, shelf: Shelf, *, keep_last: int = 0, stays: Callable[[T], bool] = lambda item: False
    ) -> None:
        """Put away the start of the list, up to the first item that was used since the last call."""
        end = len(self) - keep_last
        if self._first_in_use is not None:
            end, self._first_in_use = min(end, self._first_in_use), None
        count = end - self._shelved
        if count <= 0:
            return
        items = self._tail[:count]
        staying = tuple((place, item) for place, item in enumerate(items) if stays(item))
        data = pickle.dumps([None if stays(item) else item for item in items])
        try:
            start = shelf.put(data)
        except OSError:
            return  # They stay in memory, so nothing is lost.
        self._pages += (_Page(shelf, start, len(data), self._shelved, staying),)
        self._shelved, self._tail = end, self._tail[count:]

    def as_list(self) -> list[T]:
        """Bring all of it back. The list is this one's own until the next `shelve`."""
        self._bring_back(0)
        return self._tail

    def _bring_back(self, position: int) -> None:
        if self._first_in_use is None or position < self._first_in_use:
            self._first_in_use = position
        if position < self._shelved:
            pages = self._pages_from(position)
            self._tail[:0] = [item for page in pages for item in page.load()]
            self._shelved = pages[0].first
            self._pages = self._pages[: -len(pages)]

    def _pages_from(self, position: int) -> tuple[_Page, ...]:
        """Return the page that has this shelved position, and all later ones."""
        earlier = sum(page.first <= position for page in self._pages) - 1
        return self._pages[earlier:]

    def _in_tail(self, index: int | slice) -> Any:
        """Bring back what the index names, and return the same index for the tail."""
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            assert step == 1
            self._bring_back(start)
            return slice(start - self._shelved, max(start, stop) - self._shelved)
        position = range(len(self))[index]
        self._bring_back(position)
        return position - self._shelved

    def __len__(self) -> int:
        return self._shelved + len(self._tail)

    def __iter__(self) -> Iterator[T]:
        for page in self._pages:
            yield from page.load()
        yield from self._tail

    def __reversed__(self) -> Iterator[T]:
        yield from reversed(self._tail)
        for page in reversed(self._pages):
            yield from reversed(page.load())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if not isinstance(index, slice):
            place: int = self._in_tail(index)
            return self._tail[place]
        start, stop, step = index.indices(len(self))
        assert step == 1
        first, items = self._shelved, self._tail
        if start < first:
            pages = self._pages_from(start)
            first, items = pages[0].first, [item for page in pages for item in page.load()] + items
        return items[start - first : max(start, stop) - first]

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._tail[self._in_tail(index)] = value

    def __delitem__(self, index: int | slice) -> None:
        del self._tail[self._in_tail(index)]

    def insert(self, index: int, value: T) -> None:
        self[index:index] = [value]

    def append(self, value: T) -> None:
        self._tail.append(value)

    def extend(self, values: Iterable[T]) -> None:
        self._tail.extend(values)
