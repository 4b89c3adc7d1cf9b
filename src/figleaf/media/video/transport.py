"""What lies in the bytes of a transport stream that gave no packet."""

import re
from collections.abc import Collection
from itertools import product
from typing import Literal

from figleaf.media.video.framing import TS_PACKET_SIZES

_SYNC = b"\x47"
_VIDEO_START = re.compile(rb"\0\0\x01[\xe0-\xef]")
_STARTS_A_UNIT = 0x4000
_HAS_ADAPTATION = 0x20
_STREAM_ID = 0x1FFF


def examine(data: bytes, known_ids: Collection[int]) -> Literal["padding", "damage", "video"]:
    """`data` begins at a packet. PyAV drops video whose track appears after the file is opened."""
    for size, first in product(TS_PACKET_SIZES, (0, 4)):
        if data[first::size].strip(_SYNC):
            continue
        for found in _VIDEO_START.finditer(data):
            packet = found.start() - (found.start() - first) % size
            if packet < 0 or found.start() - packet < 4:
                continue
            header = int.from_bytes(data[packet + 1 : packet + 3])
            adaptation = 1 + data[packet + 4] if data[packet + 3] & _HAS_ADAPTATION else 0
            opens_payload = header & _STARTS_A_UNIT and found.start() == packet + 4 + adaptation
            if opens_payload and header & _STREAM_ID not in known_ids:
                return "video"
        return "padding"
    return "damage"
