"""The rows of the table of container formats for videos."""

import re

from figleaf.media.archives.holder import ContainerFormat
from figleaf.media.carving import matroska
from figleaf.media.video import attachments, cover_art, edit_lists, packet_ranges

_MOVIE = re.compile(rb".{4}(?:ftyp(?!hei|hev|mif|msf|avi[fs])|moov|mdat|wide|free|skip|pnot)", re.S)

FORMATS = (
    ContainerFormat("mp4", lambda it: _MOVIE.match(it.head), edit_lists.hidden_frames, True),
    ContainerFormat("mp4", lambda it: _MOVIE.match(it.head), attachments.thumbnails, True),
    ContainerFormat(
        "mkv", lambda it: it.head.startswith(matroska.MAGIC), attachments.attachments, True
    ),
    ContainerFormat("sound", cover_art.may_be_sound, cover_art.covers, True),
    ContainerFormat("ogg", lambda it: it.head.startswith(b"OggS"), cover_art.cover_pages, True),
    ContainerFormat("video", packet_ranges.is_unmeasured, packet_ranges.cover_packets, True),
)
