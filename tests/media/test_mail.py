import base64
import binascii
import io
import quopri
import struct
import tracemalloc

import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from mail_support import HEAD, SENDER, SUBJECT, mail, mbox, ole, outlook, tnef
from text_support import CAKE

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.media.errors import NotMedia, Unreadable
from figleaf.scanning.unpacking import item_named

WITH_FACE = mail(("a.jpg", FACE_JPEG))
FACE_BASE64 = base64.encodebytes(FACE_JPEG)
FACE_UUENCODED = b"begin 644 a.jpg\n%b`\nend\n" % b"".join(
    binascii.b2a_uu(FACE_JPEG[it : it + 45]) for it in range(0, len(FACE_JPEG), 45)
)
PICTURE = b"Content-Type: image/jpeg\nContent-Transfer-Encoding: base64\n\n"
MULTIPART = HEAD + b"Content-Type: multipart/mixed; boundary=b\n\n"
WORDS = b"--b\n\n%b\n" % PROSE.encode()


def flags(result):
    return {it.path.partition("!/")[2]: it.flagged for it in result.files}


def members(data):
    container = container_in(Holder(io.BytesIO(data), ""))
    return container.members(ExpansionBudget(len(data), lambda _: None)) if container else ()


def test_a_harmless_mail_is_clean_and_each_result_names_it(scan):
    result = scan(mail(("cup.zip", zipped({"cup.jpg": CUP_JPEG}))))
    assert result.flagged is False
    assert set(flags(result)) == {"subject.txt", "body.txt", "cup.zip", "cup.zip!/cup.jpg"}
    named = {(it.mail.sender, it.mail.date, it.mail.subject) for it in (result, *result.files)}
    assert named == {(SENDER, "2020-05-04T08:00:00+00:00", SUBJECT)}


HOLDERS = {
    "crlf": WITH_FACE.replace(b"\n", b"\r\n"),
    "mark and blank lines": b"\xef\xbb\xbf\n\n" + WITH_FACE,
    "emlx": b"%d\n%b<?xml version='1.0'?><plist/>" % (len(WITH_FACE), WITH_FACE),
    "emlx with a wrong count": b"300\n" + WITH_FACE,
    "forwarded": HEAD + b"Content-Type: message/rfc822\n\n" + WITH_FACE,
    "quoted by a bounce": HEAD + b"\nYour message follows.\n\n" + WITH_FACE,
    "mht": b"MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\n"
    + PICTURE
    + FACE_BASE64,
    "wrong boundary": MULTIPART + b"--c\n" + PICTURE + FACE_BASE64 + b"--c--\n",
    "preamble": MULTIPART + FACE_BASE64 + WORDS + b"--b--\n",
    "epilogue": MULTIPART + WORDS + b"--b--\n" + FACE_JPEG,
    "uuencoded": HEAD + b"\nHere it is.\n\n" + FACE_UUENCODED,
    "called text": HEAD + PICTURE.replace(b"image/jpeg", b"text/plain") + FACE_BASE64,
    "binary": HEAD + b"Content-Type: image/jpeg\n\n" + FACE_JPEG,
    "undeclared base64": HEAD + b"Content-Type: image/jpeg\n\n" + FACE_BASE64,
    "header": HEAD + b"Face: " + FACE_BASE64.replace(b"\n", b"\n ") + b"\n\n" + PROSE.encode(),
    "winmail": mail(("winmail.dat", tnef(("a.jpg", FACE_JPEG)))),
    "cut winmail": tnef(("a.jpg", FACE_JPEG), ("b.jpg", CUP_JPEG))[:-999],
    "msg property": ole(outlook(x68000102=FACE_JPEG)),
    "msg object": ole(outlook(("Picture", {"CONTENTS": FACE_JPEG}))),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_picture_is_found_wherever_a_message_holds_it(scan, kind):
    assert scan(HOLDERS[kind]).flagged


def encoded(text, charset, declared):
    header = f"Content-Type: text/plain; charset={declared}\nContent-Transfer-Encoding: base64\n\n"
    return HEAD + header.encode() + base64.encodebytes(text.encode(charset))


RTF = rb"{\rtf1\ansi %b}" % CAKE.encode()
TEXTS = {
    "quoted-printable": HEAD
    + b"Content-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(CAKE.encode(), quotetabs=True),
    "utf-16": encoded(CAKE, "utf-16-be", "utf-16be"),
    "wrong charset": encoded(CAKE, "ascii", "utf-16"),
    "unknown charset": encoded(CAKE, "ascii", "x-unknown"),
    "subject": mail().replace(
        SUBJECT.encode(), b"=?utf-8?b?%b?=" % base64.b64encode(CAKE.encode())
    ),
    "preamble": MULTIPART + CAKE.encode() + b"\n" + WORDS + b"--b--\n",
    "epilogue": MULTIPART + WORDS + b"--b--\n" + CAKE.encode(),
    "winmail": tnef(body=CAKE),
    "msg ansi": ole(outlook(x1000001E=CAKE.encode())),
    "msg unicode": ole(outlook(x1000001F=CAKE.encode("utf-16-le"))),
    "msg html": ole(outlook(x10130102=b"<p>%b</p>" % CAKE.encode())),
    "msg rtf": ole(outlook(x10090102=struct.pack("<II4sI", 0, len(RTF), b"MELA", 0) + RTF)),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_words_are_decoded_and_judged(baking, kind):
    assert baking.scan(TEXTS[kind]).flagged


def test_compressed_rtf_is_expanded():
    packed = bytes.fromhex(  # the first example of MS-OXRTFCP
        "2d0000002b0000004c5a4675f1c5c7a703000a00726370673132354232"
        "0af32068656c090020627705b06c647d0a800fa0"
    )
    [rtf] = [it for it in members(ole(outlook(x10090102=packed))) if it.name == "body.rtf"]
    assert rtf.content.read() == b"{\\rtf1\\ansi\\ansicpg1252\\pard hello world}\r\n"
    assert not rtf.damage


UNJUDGED = {
    "pgp": mail(body=f"{PROSE}\n-----BEGIN PGP MESSAGE-----\n\nhQEM\n-----END PGP MESSAGE-----\n"),
    "s/mime": mail(("smime.p7m", bytes.fromhex("308006092a864886f70d010703a080") + bytes(99))),
    "broken base64": HEAD + PICTURE + base64.encodebytes(CUP_JPEG) + FACE_BASE64[1:9000] + b"*",
    "one of several": HEAD + b"Content-Type: message/partial; number=1\n\n" + mail(),
}


@pytest.mark.parametrize("kind", UNJUDGED)
def test_what_cannot_be_read_is_not_clean(scan, kind):
    result = scan(UNJUDGED[kind])
    assert result.flagged is None and result.reason


@pytest.mark.parametrize(
    "text",
    [
        "From the start it was clear.\nSubject: none\n",
        "To: all staff\nFrom: the manager\nSubject: lunch\n\nIt is at noon.",
        "HTTP/1.1 200 OK\nDate: today\nMIME-Version: 1.0\n\nHello",
        "Date: today\nServer: any\nMIME-Version: 1.0\n\nHello",
        "WARC/1.0\nWARC-Type: response\nContent-Type: text/plain\n\nHello",
        "Package: figs\nMaintainer: Ann <ann@example.com>\nDate: today\nDescription: figs\n",
    ],
)
def test_other_text_with_fields_is_not_mail(scan, text):
    assert scan(text.encode()).kind == "text"


def test_a_mailbox_gives_a_member_for_each_message(scan, tmp_path):
    (path := tmp_path / "Inbox").write_bytes(mbox(mail(body=f"From here on.\n{PROSE}"), WITH_FACE))
    found = flags(scan(path))
    assert found["message-1.eml"] is False and found["message-2.eml!/a.jpg"]
    assert "message-3.eml" not in found
    assert item_named(f"{path}!/message-2.eml!/a.jpg").opened().read() == FACE_JPEG


def test_a_mailbox_is_not_held_in_memory():
    data = mbox(*[WITH_FACE] * 500)
    tracemalloc.start()
    count = sum(1 for _ in members(data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500 and peak < len(data) / 3


def test_a_message_inside_an_outlook_message_is_named_by_its_own_headers(scan, tmp_path):
    inner = outlook(("a.jpg", FACE_JPEG), subject="Look at this")
    (path := tmp_path / "a").write_bytes(ole(outlook(("Old", inner), ("b.jpg", CUP_JPEG))))
    subjects = {it.path.partition("!/")[2]: it.mail.subject for it in scan(path).files}
    assert (subjects["Old/a.jpg"], subjects["b.jpg"]) == ("Look at this", SUBJECT)
    assert item_named(f"{path}!/Old/a.jpg").opened().read() == FACE_JPEG


def nested(levels):
    line = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    return HEAD + b"".join(line % (it, it) for it in range(levels)) + b"\nHello"


@pytest.mark.parametrize(
    "data",
    [nested(5000), MULTIPART + b"--b\n\n" * 100_000, HEAD + b"Cc: a\n" * 1_000_000],
    ids=["deep", "wide", "headers"],
)
def test_a_hostile_message_is_refused(data):
    with pytest.raises(Unreadable, match="more than the limit"):
        list(members(data))


@given(st.lists(st.binary(min_size=1, max_size=300), max_size=4), st.sampled_from([mail, tnef]))
@settings(max_examples=40)
def test_attachments_come_back_as_they_were(contents, write):
    attached = {f"é {number}.bin": b"\0" + it for number, it in enumerate(contents)}
    found = [it for it in members(write(*attached.items())) if it.name.endswith(".bin")]
    assert {it.name: it.content.read() for it in found} == attached


SMALL = [it(("a", b"abc")) for it in (mail, tnef, lambda it: ole(outlook(it, x1000001E=b"a")))]


@given(st.sampled_from(SMALL), st.lists(st.tuples(st.integers(0), st.integers(0, 255)), max_size=9))
@settings(max_examples=200)
def test_mangled_messages_are_read_or_refused(whole, changes):
    data = bytearray(whole)
    for place, value in changes:
        data[place % len(data)] = value
    try:
        assert len(list(members(bytes(data)))) < 10
    except (NotMedia, Unreadable) as why:
        assert str(why)


def test_other_ole_files_give_every_file_in_their_streams_and_free_sectors(scan, tmp_path):
    streams = {"A": b"\1" + CUP_JPEG + zipped({"a.jpg": FACE_JPEG}), "B": {"C": CUP_JPEG}}
    (path := tmp_path / "a.doc").write_bytes(ole(streams, free=FACE_JPEG))
    found = flags(scan(path))
    [deleted] = [name for name in found if name.startswith("offset-")]
    assert found == {
        **dict.fromkeys(("picture-1.jpg", "picture-2.jpg"), False),
        **dict.fromkeys(("file-1.zip", "file-1.zip!/a.jpg", deleted), True),
    }
    assert item_named(f"{path}!/picture-2.jpg").opened().read() == CUP_JPEG


def test_an_ole_directory_that_holds_itself_is_searched_as_plain_bytes(scan):
    data = bytearray(ole({}, free=FACE_JPEG))
    struct.pack_into("<I", data, data.index("Root Entry".encode("utf-16-le")) + 76, 0)
    result = scan(bytes(data))
    assert result.flagged and "damaged OLE file" in result.reason


def test_a_store_of_harmless_thumbnails_is_clean(scan):
    assert scan(ole({"Catalog": bytes(40), "1": bytes(12) + CUP_JPEG})).flagged is False
    assert scan(ole({"1": bytes(12) + CUP_JPEG, "2": bytes(5000)})).flagged is None
