"""The rows of the table of container formats for archives."""

from figleaf.media.archives import compressed, tar, zip
from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.archives.members import ExpansionBudget, Members


def _sevenzip(holder: Holder, budget: ExpansionBudget) -> Members:
    from figleaf.media.archives.sevenzip import sevenzip_members

    return sevenzip_members(holder, budget)


FORMATS = (
    ContainerFormat("zip", lambda it: zip.SIGNATURE.match(it.head), zip.zip_members),
    ContainerFormat("tar", lambda it: tar.is_tar(it.head), tar.tar_members),
    ContainerFormat("gz", compressed.GZIP.matches, compressed.GZIP.members),
    ContainerFormat("bz2", compressed.BZIP2.matches, compressed.BZIP2.members),
    ContainerFormat("xz", compressed.XZ.matches, compressed.XZ.members),
    ContainerFormat("zst", compressed.ZSTD.matches, compressed.ZSTD.members),
    ContainerFormat("7z", lambda it: it.head.startswith(b"7z\xbc\xaf\x27\x1c"), _sevenzip),
    ContainerFormat("zip", zip.ends_in_zip, zip.zip_members, has_own_content=True),
)
