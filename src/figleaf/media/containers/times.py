"""When a member was last modified, as archives and PDF record it. No time zone is ever assumed."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

_NTFS, _PKWARE_UNIX, _EXTENDED_TIMESTAMP, _INFO_ZIP_UNIX = 0x000A, 0x000D, 0x5455, 0x5855
_NTFS_TIMES, _HAS_MODIFIED = 1, 0x1
_NTFS_EPOCH, _UNIX_EPOCH = datetime(1601, 1, 1, tzinfo=UTC), datetime(1970, 1, 1, tzinfo=UTC)
_PDF_DATE = re.compile(
    r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:(Z)|([+-])(\d\d)'?(\d\d)?)?"
)

DosFields = tuple[int, int, int, int, int, int]


def dos_fields(date: int, time: int) -> DosFields:
    return 1980 + (date >> 9), date >> 5 & 15, date & 31, time >> 11, time >> 5 & 63, time % 32 * 2


def zip_time(dos: DosFields, *extras: bytes) -> datetime | None:
    """From the most exact UTC field among the extra fields, or else the writer's wall clock."""
    fields = [field for extra in extras for field in extra_fields(extra)]
    for wanted in (_NTFS, _EXTENDED_TIMESTAMP, _INFO_ZIP_UNIX, _PKWARE_UNIX):
        for kind, data in fields:
            if kind == wanted and (time := _utc_time(kind, data, dos_year=dos[0])):
                return time
    with suppress(ValueError):
        return datetime(*dos)
    return None


def ntfs_time(ticks: int) -> datetime | None:
    with suppress(OverflowError):
        return _NTFS_EPOCH + timedelta(microseconds=ticks // 10) if ticks else None
    return None


def extra_fields(extra: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, position)
        position += 4 + size
        if size:  # aligners pad with thousands of zeros
            yield kind, extra[position - size : position]


def _utc_time(kind: int, data: bytes, dos_year: int) -> datetime | None:
    with suppress(struct.error, OverflowError):
        if kind == _NTFS:
            (ticks,) = struct.unpack_from("<Q", dict(extra_fields(data[4:])).get(_NTFS_TIMES, b""))
            return ntfs_time(ticks)
        if kind == _EXTENDED_TIMESTAMP and not int.from_bytes(data[:1]) & _HAS_MODIFIED:
            return None
        # The 32 bits are signed, but are written past 2038 too, which the DOS date then shows.
        number = "<I" if dos_year >= 2038 else "<i"
        (seconds,) = struct.unpack_from(number, data, 1 if kind == _EXTENDED_TIMESTAMP else 4)
        return _UNIX_EPOCH + timedelta(seconds=seconds) if seconds else None
    return None


def pdf_time(text: str) -> datetime | None:
    if not (found := _PDF_DATE.match(text)):
        return None
    year, month, day, hour, minute, second, utc, sign, hours, minutes = found.groups("")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    with suppress(ValueError):
        zone = timezone(-offset if sign == "-" else offset) if utc or sign else None
        date = datetime(int(year), int(month or 1), int(day or 1), tzinfo=zone)
        return date.replace(hour=int(hour or 0), minute=int(minute or 0), second=int(second or 0))
    return None
