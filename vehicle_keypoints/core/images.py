"""Encoded pictures, in files and in messages."""

import io
import re
import threading
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from vehicle_keypoints.core.arrays import Array
from vehicle_keypoints.core.errors import reading

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
MAX_PIXELS = 64_000_000
_MAX_FILE_BYTES = 8 * MAX_PIXELS
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_WARNINGS_LOCK = threading.Lock()  # Threads decode at once, and the filters are the process's.


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width <= 0 or height <= 0:
        raise ValueError(f"the image is empty ({width}x{height})")


def check_picture(data: bytes) -> tuple[str, tuple[int, int]]:
    """Its format and size, without decoding it. Raises ValueError with the cause."""
    if not data:
        raise ValueError("empty")
    try:  # OpenCV cannot tell a size without decoding.
        with _WARNINGS_LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise ValueError(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except OSError as error:
        raise ValueError("not a picture") from error
    check_size(*header.size)
    # Older OpenCVs paint the rest of a truncated JPEG grey, which would pass for an empty road.
    if header.format == "JPEG" and _lacks_end(data):
        raise ValueError("a truncated picture")
    return str(header.format), header.size


def decode_image(data: bytes, flags: int = cv2.IMREAD_COLOR) -> Array:
    """Raises ValueError with the cause."""
    check_picture(data)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise ValueError("a corrupt or truncated picture")
    return image


def read_picture_bytes(path: Path) -> bytes:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {_MAX_FILE_BYTES // 10**6} MB")
    return path.read_bytes()


def _lacks_end(jpeg: bytes) -> bool:
    return jpeg.find(b"\xff\xda", max(jpeg.rfind(b"\xff\xd9"), 0)) >= 0  # a scan after the last end


def read_image(path: Path) -> Array:
    with reading(path):
        return decode_image(read_picture_bytes(path))


def list_images(folder: Path) -> list[Path]:
    """In natural order, so that 2.jpg comes before 10.jpg. Hidden files are left out."""
    with reading(folder):
        paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES]
    return sorted((path for path in paths if not path.name.startswith(".")), key=natural_order)


def list_images_below(folder: Path) -> list[Path]:
    folders = [folder, *sorted(each for each in folder.rglob("*") if each.is_dir())]
    return [path for each in folders for path in list_images(each)]


def natural_order(path: Path) -> tuple[list[str | float], str]:
    # Ten digits before a point are a time stamp, whose decimals count as a fraction.
    parts = re.split(r"([0-9]{10}\.[0-9]+|[0-9]+)", path.name.lower())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], path.name
