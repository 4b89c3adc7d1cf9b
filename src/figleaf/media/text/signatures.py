"""What the bytes that encoded text decodes to are, by their signatures."""

import re

# Each is about 40 bits or more, so that it may be sought anywhere in gigabytes.
_SIGNATURES = {
    "jpg": rb"\xff\xd8\xff(?:\xe0\0.J|\xe1..(?:Ex|ht)|\xe2..(?:IC|MP)|\xdb\0[\x43\x84\xc5]"
    rb"|\xed..Ph|\xee\0\x0e|\xeb..JP|\xfe\0.[ -~]{6}|[\xc0\xc2]\0[\x0b\x11]"
    rb"|\xc4(?:\0\x1f|\x01\xa2))",
    "png": rb"\x89PNG\r\n",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "avi": rb"RIFF....AVI ",
    "bmp": rb"BM....\0\0\0\0..\0\0[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "tif": rb"II\*\0\x08\0\0\0|MM\0\*\0\0\0\x08",
    "psd": rb"8BPS\0[\x01\x02]",
    "jp2": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51\0",
    "jxl": rb"\0\0\0\x0cJXL ",
    "heic": rb"\0\0\0.ftyp(?:hei|hev|mif1|msf1)",
    "avif": rb"\0\0\0.ftypavi",
    "m4a": rb"\0\0\0.ftypM4[AB]",
    "mp4": rb"\0\0\0.ftyp",
    "mkv": rb"\x1a\x45\xdf\xa3.{1,8}\x42",
    "flv": rb"FLV\x01.\0\0\0",
    "wmv": rb"\x30\x26\xb2\x75\x8e\x66",
    "ogv": rb"OggS\0\x02.{22}(?:\x80theora|fishead)",
    "zip": rb"PK\x03\x04[\0-\x3f][\0\x03]",
    "gz": rb"\x1f\x8b\x08[\0\x08]....[\0\x02\x04][\0\x03\x0a\x0b\x13\xff]",
    "bz2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ\0",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "cab": rb"MSCF\0\0\0\0",
    "tar": rb"ustar[\0 ]",
    "pdf": rb"%PDF-[12]\.",
    "rtf": rb"\{\\rtf1",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1",
    "sqlite": rb"SQLite format 3",
    "xml": rb"<svg\s|<\?xml\s|data:image",  # parts two runs, and makes no member by itself
}
# These count only where a run begins.
_BEGINNINGS = {
    **_SIGNATURES,
    "jpg": rb"\xff\xd8\xff[\xc0-\xfe]",
    "png": rb"\x89PNG",
    "webp": rb"RIFF....WEB",
    "tif": rb"II[*+U]\0|MM\0[*+]|IIRO",
    "ico": rb"\0\0\x01\0[\x01-\x20]\0...\0[\0\x01]\0[\0-\x20]\0",
    "mkv": rb"\x1a\x45\xdf\xa3",
    "wmf": rb"\xd7\xcd\xc6\x9a|\x01\0\t\0\0\x03",
    "emf": rb"\x01\0\0\0.{36} EMF",
    "mov": rb"....(?:moov|mdat|wide)",
    "mpg": rb"\0\0\x01[\xb3\xba]",
    "m2ts": rb"(?:G.{187}){4}",
    "zip": rb"PK\x03\x04",
    "zst": rb"\x28\xb5\x2f\xfd",
    "dat": rb"\x78\x9f\x3e\x22",
    "font": rb"wOF[F2]|(?:OTTO|true|\0\x01\0\0)\0[\x01-\x40]|ttcf\0|.{34}LP",
    "key": rb"\x30(?:\x81.|\x82..)[\x02\x06\x30]|\0\0\0.(?:ssh-|ecdsa-)|openssh-key",
}
_BEGINNING = re.compile(
    b"|".join(b"(?P<_%b>%b)" % (name.encode(), it) for name, it in _BEGINNINGS.items()), re.DOTALL
)
ANY_SIGNATURE = re.compile(b"|".join(_SIGNATURES.values()), re.DOTALL)
HARMLESS = ("font", "key")


def suffix_by_content(data: bytes) -> str | None:
    found = _BEGINNING.match(data)
    return found.lastgroup[1:] if found and found.lastgroup else None
