"""Messages in the formats of the Internet and of Outlook."""

import struct
from email.message import EmailMessage

from container_support import PROSE

SENDER, SUBJECT = "Ann <ann@example.com>", "Pictures from the weekend"
HEAD = f"From: {SENDER}\nTo: bob@example.com\nSubject: {SUBJECT}\nMIME-Version: 1.0\n".encode()
_END, _FREE = 0xFFFFFFFE, 0xFFFFFFFF


def mail(*attachments, body=PROSE):
    """Each attachment is a name and its bytes."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = SENDER, "bob@example.com", SUBJECT
    message["Date"] = "Mon, 04 May 2020 10:00:00 +0200"
    message.set_content(body)
    for name, data in attachments:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


def mbox(*messages):
    return b"".join(b"From ann@example.com Mon May  4 10:00:00 2020\n%b\n" % it for it in messages)


def tnef(*attachments, body=PROSE):
    def attribute(level, name, value):
        header = struct.pack("<BHHI", level, name, 0, len(value))
        return header + value + struct.pack("<H", sum(value) % 65536)

    data = b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x800C, body.encode() + b"\0")
    for name, content in attachments:
        data += attribute(2, 0x9002, bytes(14)) + attribute(2, 0x8010, name.encode() + b"\0")
        data += attribute(2, 0x800F, content)
    return data


def ole(tree, free=b""):
    """A dictionary is a storage, and bytes a stream, whose sectors are stored in reverse order.
    `free` is put in sectors of no stream."""
    large, small, entries = ([], []), ([], []), []

    def store(area, size, data):
        sectors, table = area
        following = _END
        for start in reversed(range(0, len(data), size)):
            sectors.append(data[start : start + size].ljust(size, b"\0"))
            table.append(following)
            following = len(table) - 1
        return following

    def add(name, node, sibling):
        entries.append(entry := [name, 1, sibling, _FREE, 0, 0])
        number = len(entries) - 1
        if isinstance(node, dict):
            for each in node.items():
                entry[3] = add(*each, entry[3])
        else:
            place = (small, 64) if len(node) < 4096 else (large, 512)
            entry[1], entry[4:] = 2, (store(*place, node), len(node))
        return number

    def packed(table):
        return struct.pack(f"<{len(table)}I", *table) + b"\xff" * (-4 * len(table) % 512)

    add("Root Entry", tree, _FREE)
    entries[0][1], entries[0][4:] = 5, (store(large, 512, b"".join(small[0])), 64 * len(small[0]))
    directory = b""
    for name, kind, sibling, child, start, size in entries:
        title = (name + "\0").encode("utf-16-le")
        fields = (title, len(title), kind, 1, _FREE, sibling, child, start, size)
        directory += struct.pack("<64sHBB3I36xIQ", *fields)
    first, small_table = store(large, 512, directory), store(large, 512, packed(small[1]))
    free += bytes(-len(free) % 512)
    table = large[1] + [_FREE] * (len(free) // 512)
    own = range(len(table), len(table) + len(table) // 127 + 1)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x8I", 0x3E, 3, 0xFFFE, 9, 6, len(own), first, 0, 4096, small_table, 1, _END, 0
    )
    header = (header + struct.pack(f"<{len(own)}I", *own)).ljust(512, b"\xff")
    return header + b"".join(large[0]) + free + packed(table + [0xFFFFFFFD] * len(own))


def outlook(*attachments, subject=SUBJECT, **others):
    """The storage of a message. `others` are properties by tag, such as x1000001E."""
    tree = {f"__substg1.0_{tag[1:]}": value for tag, value in others.items()}
    tree["__substg1.0_0037001F"] = subject.encode("utf-16-le")
    tree["__substg1.0_0C1F001E"] = b"ann@example.com"
    for number, (name, content) in enumerate(attachments):
        tree[f"__attach_version1.0_#{number:08X}"] = {
            "__substg1.0_3707001F": name.encode("utf-16-le"),
            "__substg1.0_3701" + ("000D" if isinstance(content, dict) else "0102"): content,
        }
    return tree
