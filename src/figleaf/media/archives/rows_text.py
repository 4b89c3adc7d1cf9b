"""The rows of the table of container formats for text."""

import re

from figleaf.media.archives.encoded import encoded_members, may_hold_encoded
from figleaf.media.archives.holder import ContainerFormat
from figleaf.media.archives.metafile import metafile_members
from figleaf.media.archives.rtf import rtf_members

_RTF = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf")
_METAFILE = re.compile(rb"\xd7\xcd\xc6\x9a|[\1\2]\0\t\0\0[\1\3]|\x01\0\0\0.{36} EMF", re.DOTALL)

FORMATS = (
    ContainerFormat("rtf", lambda it: _RTF.match(it.head), rtf_members),
    ContainerFormat("metafile", lambda it: _METAFILE.match(it.head), metafile_members),
    ContainerFormat("text", may_hold_encoded, encoded_members, has_own_content=True),
)
