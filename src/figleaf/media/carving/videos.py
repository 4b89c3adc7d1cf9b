"""The structure of video and sound files."""

from figleaf.media.carving.layout import Signature

SIGNATURES: tuple[Signature, ...] = ()
