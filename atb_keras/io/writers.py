"""The one table of output formats. It imports no format's library until that format is written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from atb_keras.errors import AtbError
from atb_keras.io.kinds import ENDINGS, is_our_export, with_ending

if TYPE_CHECKING:
    from atb_keras.tracks import Tracks


class Writer(NamedTuple):
    """How one format is written."""

    module: str
    function: str  # takes the paths, and gives a context manager that yields `append(block)`
    endings: tuple[str, ...]
    editable: bool = True  # whether people keep their own tracings in files of this format

    def paths(self, stem: Path) -> list[Path]:
        """Return the files that `write` makes."""
        return [with_ending(stem, ending) for ending in self.endings]

    @contextmanager
    def write(self, stem: Path) -> Iterator[Callable[["Tracks"], None]]:
        """Yield a function that appends a block of frames. The files appear only when the `with` block ends well."""
        paths = self.paths(stem)
        for path in paths:
            if self.editable and path.exists() and not is_our_export(path):
                raise AtbError(f"{path}: another program saved this, so it is not overwritten; use another -o folder")
        with getattr(import_module(f"atb_keras.io.{self.module}"), self.function)(*paths) as append:
            yield append


WRITERS = {
    "h5": Writer("hdf5", "result_writer", (ENDINGS["h5"],), editable=False),
    "csv": Writer("contour_csv", "tables_writer", (ENDINGS["csv"], ".landmarks.csv"), editable=False),
    "spire": Writer("spire", "contours_writer", (ENDINGS["spire"],)),
    "spire-masks": Writer("spire", "masks_writer", (ENDINGS["spire-masks"],)),
    "trackdata": Writer("trackdata", "trackdata_writer", (ENDINGS["trackdata"],)),
    "imagej": Writer("imagej", "rois_writer", (ENDINGS["imagej"],)),
    "masks": Writer("mask_stacks", "stack_writer", (ENDINGS["masks"],)),
}
