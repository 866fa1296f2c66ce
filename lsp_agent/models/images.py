"""Image files, made fit for any provider. One that a provider refused would be refused with every later request."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from lsp_agent.models.messages import Image
from lsp_agent.workspace.files import MAX_FILE_BYTES, FileError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
# Providers scale a larger one down themselves, and each image is sent again at every step.
_LONGEST_SIDE = 1568
_MAX_BYTES = 1 << 20
_MAX_PIXELS = 64_000_000


class Illustrated(str):
    """Text that has images with it, on its way into a message."""

    images: tuple[Image, ...]

    def __new__(cls, text: str, images: Iterable[Image]) -> Self:
        self = super().__new__(cls, text)
        self.images = tuple(images)
        return self


def images_in(*texts: str) -> tuple[Image, ...]:
    return tuple(image for text in texts if isinstance(text, Illustrated) for image in text.images)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def read_image(path: Path, name: str) -> Illustrated:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FileError(f"{name} cannot be read as an image: it is over {MAX_FILE_BYTES >> 20} MB.")
    return redraw(path, name)


def redraw(source: Path | io.BytesIO, name: str) -> Illustrated:
    """With a line that describes it. It is drawn anew, which leaves behind where a photo was taken."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        with Pillow.open(source, formats=_FORMATS) as opened:
            (width, height), is_photo = opened.size, opened.format == "JPEG"
            if width * height > _MAX_PIXELS:
                raise ValueError(f"it has {width}x{height} pixels")
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise FileError(f"{name} cannot be read as an image: {error}.") from error
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    for kind in ("jpeg",) if is_photo else ("png", "jpeg"):
        flat.save(data := io.BytesIO(), kind, quality=85)
        if data.tell() <= _MAX_BYTES:
            break
    return Illustrated(f"{name}, an image of {width}x{height} pixels", [Image(f"image/{kind}", data.getvalue())])
