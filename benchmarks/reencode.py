"""A plain re-encode, with the settings that redaction uses."""

import sys

import av
from av.video.frame import PictureType

with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as out:
    old = source.streams.video[0]
    options = {"crf": "18", "preset": "veryfast"}
    new = out.add_stream("libx264", old.average_rate, options, width=old.width, height=old.height)
    old.thread_type = new.thread_type = "AUTO"
    for frame in source.decode(old):
        frame.pict_type = PictureType.NONE
        out.mux(new.encode(frame))
    out.mux(new.encode())
