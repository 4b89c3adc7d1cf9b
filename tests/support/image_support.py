"""Image files with parts that a viewer does not show, and formats that Pillow cannot write."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def saved(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def tiff(*directories, order="<"):
    """Each is its tags and its one strip. All but the first are SubIFDs of the first."""
    data, offsets = bytearray(8), []
    for index, (tags, strip) in reversed(list(enumerate(directories))):
        tags = {273: [len(data)], 279: [len(strip)], **tags}
        tags |= {330: offsets[::-1]} if offsets and not index else {}
        data += strip + bytes(len(strip) % 2)
        entries = b""
        for tag, values in sorted(tags.items()):
            kind, code = (1, "B") if isinstance(values, bytes) else (3, "H")
            kind, code = (4, "I") if tag in (254, 273, 279, 330) else (kind, code)
            packed = struct.pack(f"{order}{len(values)}{code}", *values)
            if len(packed) > 4:
                packed, data = struct.pack(order + "I", len(data)), data + packed
            entries += struct.pack(order + "HHI4s", tag, kind, len(values), packed)
        offsets.append(len(data))
        data += struct.pack(order + "H", len(tags)) + entries + bytes(4)
    data[:8] = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", offsets[-1])
    return bytes(data)


def rgb_directory(pixels, is_reduced=False):
    height, width = pixels.shape[:2]
    tags = {254: [is_reduced], 256: [width], 257: [height], 258: [8] * 3, 259: [1], 262: [2]}
    return tags | {277: [3], 278: [height]}, pixels.tobytes()


def dng(scene, preview, orientation=1, sensor_tags=()):
    """The sensor is under an RGGB filter."""
    height, width = scene.shape[:2]
    colours = np.tile([[0, 1], [1, 2]], (height // 2, width // 2))
    mosaic = np.take_along_axis(scene, colours[..., None], 2)[..., 0]
    linear = ((mosaic / 255) ** 2.2 * 65535).astype("<u2")
    tags = {254: [0], 256: [width], 257: [height], 258: [16], 259: [1], 262: [32803], 277: [1]}
    tags |= {278: [height], 33421: [2, 2], 33422: bytes([0, 1, 1, 2]), **dict(sensor_tags)}
    first, strip = rgb_directory(preview, is_reduced=True)
    first |= {271: b"Maker\0", 272: b"Model\0", 274: [orientation], 50706: bytes([1, 4, 0, 0])}
    return tiff((first, strip), (tags, linear.tobytes()))


def with_thumbnail(image, thumbnail, orientation=1, order="<"):
    """`thumbnail` is a JPEG, or an array to store uncompressed."""
    first = struct.pack(order + "IHHHIH2xI", 8, 1, 274, 3, 1, orientation, 26)
    if isinstance(thumbnail, bytes):
        tags = {259: 6, 513: 26 + 6 + 12 * 3, 514: len(thumbnail)}
    else:
        (height, width), thumbnail = thumbnail.shape[:2], thumbnail.tobytes()
        tags = {256: width, 257: height, 258: 8, 259: 1, 262: 2, 273: 26 + 6 + 12 * 9, 277: 3}
        tags |= {278: height, 279: len(thumbnail)}
    entries = [struct.pack(order + "HHIH2x", tag, 3, 1, value) for tag, value in tags.items()]
    second = struct.pack(order + "H", len(tags)) + b"".join(entries) + bytes(4)
    exif = (b"Exif\0\0II*\0" if order == "<" else b"Exif\0\0MM\0*") + first + second + thumbnail
    plain = saved(image, "JPEG", quality=90)
    return plain[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + plain[2:]


def cgbi(image):
    def chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    pixels = np.array(Image.merge("RGBA", image.convert("RGBa").split()))[..., [2, 1, 0, 3]]
    stream = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), wbits=-15)
    header = struct.pack(">II5B", *image.size, 8, 6, 0, 0, 0)
    chunks = [(b"CgBI", b"P\0 \x06"), (b"IHDR", header), (b"IDAT", stream[:999])]
    chunks += [(b"IDAT", stream[999:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*it) for it in chunks)


def psd(composite, *layers):
    """Each layer is its pixels, and whether it is visible."""
    records = planes = b""
    for pixels, is_visible in layers:
        height, width = pixels.shape[:2]
        records += struct.pack(">4iH", 0, 0, height, width, 3)
        records += b"".join(struct.pack(">hI", it, 2 + width * height) for it in range(3))
        records += b"8BIMnorm" + bytes([255, 0, 0 if is_visible else 2, 0])
        records += struct.pack(">III", 12, 0, 0) + b"\3one"
        planes += b"".join(b"\0\0" + pixels[..., it].tobytes() for it in range(3))
    info = len(layers).to_bytes(2) + records + planes
    section = len(info).to_bytes(4) + info + bytes(4)
    head = struct.pack(">4sH6xHIIHH8x", b"8BPS", 1, 3, *composite.shape[:2], 8, 3)
    merged = composite.transpose(2, 0, 1).tobytes()
    return head + len(section).to_bytes(4) + section + b"\0\0" + merged


def icon(*files):
    """Each is a side, and a PNG or a bitmap."""
    table, position = struct.pack("<3H", 0, 1, len(files)), 6 + 16 * len(files)
    for side, data in files:
        table += struct.pack("<BB2xHHII", side % 256, side % 256, 1, 32, len(data), position)
        position += len(data)
    return table + b"".join(data for _, data in files)
