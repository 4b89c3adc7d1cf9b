"""Keeps a picture's colours without copying its ICC profile, which can carry any data."""

import struct
from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

_HEADER_BYTES = 128
_CURVES = (b"rTRC", b"gTRC", b"bTRC")
_NEEDED = {b"rXYZ", b"gXYZ", b"bXYZ", *_CURVES}
_FIXED_BYTES = {
    **dict.fromkeys((b"rXYZ", b"gXYZ", b"bXYZ", b"wtpt"), 20),
    b"chad": 44,
    b"cicp": 12,
}
_TABLES = (b"A2B", b"D2B")  # which take precedence over the matrix
_PARAMETERS = (1, 3, 4, 5, 7)  # of each type of parametric curve
_MOST_TAGS, _MOST_CURVE_POINTS = 100, 4096
_D50 = struct.pack(">3I", 0xF6D6, 0x10000, 0xD32D)


def with_plain_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The RGB or RGBA `image` with only a matrix and curves, or else converted to sRGB."""
    plain = _rebuilt(profile) if profile else None
    if profile and not plain:
        with suppress(ImageCms.PyCMSError):  # viewers too disregard a damaged profile
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, BytesIO(profile), srgb) or image
    image.info = {"icc_profile": plain} if plain else {}
    return image


def _rebuilt(profile: bytes) -> bytes | None:
    tags = {}
    try:
        (count,) = struct.unpack_from(">I", profile, _HEADER_BYTES)
        if profile[16:24] != b"RGB XYZ " or count > _MOST_TAGS:
            return None
        for place in range(_HEADER_BYTES + 4, _HEADER_BYTES + 4 + 12 * count, 12):
            name, start, size = struct.unpack_from(">4sII", profile, place)
            if name.startswith(_TABLES):
                return None
            if name in _FIXED_BYTES:
                tags[name] = profile[start : start + min(size, _FIXED_BYTES[name])]
            elif name in _CURVES:
                tags[name] = _curve(profile[start : start + size])
    except (struct.error, ValueError, IndexError):
        return None
    return _written(profile[8:10], tags) if tags.keys() >= _NEEDED else None


def _curve(tag: bytes) -> bytes:
    """Raises `ValueError` unless it only rises, which no other data does."""
    if tag.startswith(b"para"):
        return tag[: 12 + 4 * _PARAMETERS[int.from_bytes(tag[8:10])]]
    count = int.from_bytes(tag[8:12])
    points = np.frombuffer(tag, ">u2", count, 12)
    if not tag.startswith(b"curv") or count > _MOST_CURVE_POINTS or any(points[1:] < points[:-1]):
        raise ValueError("no tone curve")
    return tag[: 12 + 2 * count]


def _written(version: bytes, tags: dict[bytes, bytes]) -> bytes:
    """With a name and a copyright line, which the format requires."""
    if version >= b"\4":
        name = struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", 6, 28) + b"\0R\0G\0B"
        tags = {b"desc": name, b"cprt": name, **tags}
    else:
        name = struct.pack(">4s4xI4s78x", b"desc", 4, b"RGB")
        tags = {b"desc": name, b"cprt": b"text\0\0\0\0RGB\0", **tags}
    table, body, start = struct.pack(">I", len(tags)), b"", _HEADER_BYTES + 4 + 12 * len(tags)
    for key, tag in tags.items():
        table += struct.pack(">4sII", key, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    fields = (start + len(body), version, b"mntrRGB XYZ ", 2000, 1, 1, b"acsp", _D50)
    return struct.pack(">I4x4s12s3H6x4s28x12s48x", *fields) + table + body
