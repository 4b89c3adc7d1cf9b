"""The floor: decoding alone, without non-reference frames, a file to a thread.

Usage: python benchmarks/decode_only.py FILE...
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import av


def decode(path: str) -> int:
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        stream.codec_context.skip_frame = "NONREF"
        return sum(1 for _ in container.decode(stream))


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print(sum(pool.map(decode, sys.argv[1:])), "frames")
