"""The rows of the table of container formats for archives."""

from figleaf.media.archives import compressed, libarchive, rar, sevenzip, tar, volumes, zip
from figleaf.media.archives.holder import ContainerFormat
from figleaf.media.archives.rar_blocks import RAR4, RAR5

_WHOLE = (
    ContainerFormat("zip", lambda it: zip.SIGNATURE.match(it.head), zip.zip_members),
    ContainerFormat("tar", lambda it: tar.is_tar(it.head), tar.tar_members),
    ContainerFormat("gz", compressed.GZIP.matches, compressed.GZIP.members),
    ContainerFormat("bz2", compressed.BZIP2.matches, compressed.BZIP2.members),
    ContainerFormat("xz", compressed.XZ.matches, compressed.XZ.members),
    ContainerFormat("zst", compressed.ZSTD.matches, compressed.ZSTD.members),
    ContainerFormat("7z", lambda it: it.head[:6] == sevenzip.SIGNATURE, sevenzip.sevenzip_members),
    ContainerFormat("rar", lambda it: it.head.startswith((RAR4, RAR5)), rar.rar_members),
    ContainerFormat("cab", lambda it: it.head[:8] == b"MSCF\0\0\0\0", libarchive.cab_members),
)
_NUMBERED = volumes.NumberedSet(_WHOLE)

FORMATS = (
    # A volume can begin with anything, so these come before every other row.
    ContainerFormat("split archive", _NUMBERED.matches, _NUMBERED.members),
    ContainerFormat("split archive", volumes.is_spanned_zip, volumes.spanned_zip_members),
    ContainerFormat("split archive", volumes.is_lone_volume, volumes.lone_volume_members),
    *_WHOLE,
    ContainerFormat("zip", zip.ends_in_zip, zip.zip_members, has_own_content=True),
)
