"""A store for values that change for as long as the engine runs.

On one node vLLM's ranks meet in torch's FileStore, which appends every write to its file and frees
nothing. Ranks that share that file can share a folder beside it, with a file for each key.
"""

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from torch._C._distributed_c10d import FileStore, PrefixStore, Store


class FolderStore:
    """The calls of torch's Store that the placement feed uses. Each is atomic."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def set(self, key: str, value: str) -> None:
        self._write(key, value, os.replace)

    def compare_set(self, key: str, expected: str, value: str) -> bytes:
        """Sets a key that has no value yet, and returns the key's value."""
        assert not expected
        if not self._path(key).exists():
            with suppress(FileExistsError):
                self._write(key, value, os.link)
        return self._path(key).read_bytes()

    def delete_key(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / quote(key, safe="")

    def _write(self, key: str, value: str, put_in_place: Callable[[Path, Path], None]) -> None:
        draft = self._folder / f".{uuid.uuid4().hex}"
        try:
            draft.write_text(value)
            put_in_place(draft, self._path(key))
        finally:
            draft.unlink(missing_ok=True)


def bounded_store(store: Store) -> Store | FolderStore:
    """`store` itself, unless it is in a file. Call it on every rank."""
    backing = store
    while isinstance(backing, PrefixStore):
        backing = backing.underlying_store
    if not isinstance(backing, FileStore):
        return store
    file = Path(backing.path)  # type: ignore[attr-defined]
    own = tempfile.mkdtemp(prefix="tempod-feed-", dir=file.parent)
    chosen = store.compare_set("folder", "", own).decode()
    folder_store = FolderStore(Path(chosen))
    if chosen == own:
        weakref.finalize(folder_store, shutil.rmtree, own, ignore_errors=True)
    else:
        os.rmdir(own)
    return folder_store
