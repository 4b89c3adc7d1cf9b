"""The floor: decoding alone, on every core. Video is without its non-reference frames, and a JPEG
is decoded at the smallest scale that is enough for the detector.

Usage: python benchmarks/decode_only.py FILE...
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product, takewhile
from pathlib import Path

CORES = os.cpu_count()


def decode(path: str, part: int, parts: int) -> int:
    """Each part runs from one key frame to another."""
    if path.endswith(".jpg"):
        import simplejpeg

        simplejpeg.decode_jpeg(Path(path).read_bytes(), min_width=240, min_height=240, min_factor=2)
        return 1
    import av

    with av.open(path) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        codec.thread_count, codec.skip_frame = 1, "NONREF"
        keys = [it.timestamp for it in stream.index_entries if it.is_keyframe]
        first, last = (len(keys) * it // parts for it in (part, part + 1))
        if first == last:
            return 0
        if first:
            container.seek(keys[first], backward=False, stream=stream)
        end = [*keys, float("inf")][last]
        packets = takewhile(lambda it: it.size and it.dts < end, container.demux(stream))
        return sum(len(codec.decode(it)) for it in packets) + len(codec.decode(None))


if __name__ == "__main__":
    paths = sys.argv[1:]
    count = 4 * CORES if len(paths) == 1 and not paths[0].endswith(".jpg") else 1
    with ThreadPoolExecutor(CORES) as pool:
        print(sum(pool.map(lambda it: decode(*it, count), product(paths, range(count)))), "frames")
