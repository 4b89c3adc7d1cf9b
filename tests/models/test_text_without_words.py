"""Text without words, or with a few that are unknown, and what only looks like it."""

import base64
import io
import random
import zipfile

import pytest
from PIL import Image
from support import run
from text_support import parsed

import figleaf

WITHOUT_WORDS = ["👍", "+1", "42", " ", "😍😍😍", "❤️", "12 345 ...", ":-)", "https://t.co/Zk93hQ1x"]
FEW_UNKNOWN = [
    "omw",
    "omw 😍😍😍😍",
    "brb ttyl xoxo",
    "José",
    "Nguyễn Văn An",
    "Krzysztof Wójcik",
    "thx Björn",
    "sudo dpkg-reconfigure -phigh xserver-xorg",
    "docs.example.com/document/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms/edit",
    "550e8400-e29b-41d4-a716-446655440000",
    "¯\\_(ツ)_/¯",
    "1️⃣",
    "🇩🇪🇫🇷",
]


def encoded_picture(side):
    noise = random.Random(0).randbytes(side * side)
    Image.frombytes("L", (side, side), noise).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def subtitles(cues):
    timed = (f"{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\n{cue}\n" for n, cue in enumerate(cues))
    return "\n".join(timed).encode()


def archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("text", WITHOUT_WORDS)
def test_text_without_words_is_clean_in_every_form(shipped, text):
    forms = [text.encode(), f"<html><p>{text}</p></html>".encode(), subtitles([text] * 3)]
    results = [shipped.scan_text(text), *map(shipped.scan, forms)]
    results += [zipped := shipped.scan(archive({"a.txt": text})), *zipped.files]
    assert {(it.status, it.flagged, it.score, it.reason) for it in results} == {
        ("ok", False, 0, None)
    }


def test_an_empty_text_is_clean_and_an_empty_picture_is_not(shipped):
    assert shipped.scan_text("").flagged is False
    statuses = [shipped.scan(b"", name=name).status for name in ("a.txt", "a.jpg", "a.bin")]
    assert statuses == ["ok", "error", "skipped"]


def test_a_policy_that_flags_any_text_flags_unknown_words_but_not_their_absence():
    scanner = figleaf.Scanner(figleaf.Policy(thresholds={"SEXUAL_TEXT": 1e-6}))
    assert [it.flagged for it in scanner.scan_texts(["omw", "+1", ""])] == [True, False, False]


def test_rows_of_chat_pass_the_gate():
    lines = ["", *WITHOUT_WORDS, *FEW_UNKNOWN]
    done = run("text", "-", "--json", "--fail-if-flagged", input="\n".join(lines))
    assert [row["flagged"] for row in parsed(done.stdout)] == [False] * len(lines)
    assert done.returncode == 0


def test_a_sheet_of_numbers_is_clean_and_its_parts_are_not_listed(shipped):
    sheet = '<?xml version="1.0"?><worksheet><v>42</v></worksheet>'
    result = shipped.scan(archive({"[Content_Types].xml": "", "xl/worksheets/sheet1.xml": sheet}))
    assert (result.flagged, result.files) == (False, [])


@pytest.mark.parametrize("text", FEW_UNKNOWN)
def test_a_few_unknown_words_are_judged(shipped, text):
    result = shipped.scan_text(text)
    assert (result.status, result.flagged) == ("ok", False)
    assert shipped.scan(text.encode()) == result


@pytest.mark.parametrize(
    "text",
    [
        "好",
        "привет",
        "dziękuję bardzo",
        "saya mau pergi ke pasar besok pagi",
        "freepornvids",
        "nrop",
        "sesso",
        "\0\0\0",
        "\ufffd\ufffd",
        "⣿⣿⣿⣿⠿⠿⣿⣿⣿",
    ],
)
def test_short_text_that_cannot_be_read_is_not_clean(shipped, text):
    assert shipped.scan_text(text).flagged is None


def test_foreign_cues_are_not_clean_though_each_is_a_few_words(shipped):
    cues = ["Guten Morgen", "Komm her", "Wohin gehst du", "Nach Hause", "Warum denn", "Danke"]
    assert shipped.scan(subtitles(cues)).flagged is None
    assert shipped.scan(subtitles(["omw", "♪ ♪", "kk"])).flagged is False


@pytest.mark.parametrize("side", [1, 100])
@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "data:image/png;base64,{}",
        "https://example.com/?u=data:image/png;base64,{}",
        '<html><img src="data:image/png;base64,{}"></html>',
        '<html><script>show("{}")</script>42</html>',
        '<?xml version="1.0"?><photo bytes="{}"/>',
    ],
)
def test_an_encoded_picture_is_not_text_without_words(shipped, form, side):
    result = shipped.scan(form.format(encoded_picture(side)).encode())
    if result.flagged is not None:  # then it was found, and is listed unless it shows nothing
        assert [it.width for it in getattr(result, "files", ())] == [side] * (side > 1)


@pytest.mark.parametrize(
    "junk",
    [
        b"\xff\xfe" + bytes(600),
        b"\x7f" * 600,
        b"\x80" * 600,
        b"\xa0" * 600,
        b"1 2 3\n" * 2000 + bytes(20_000),
        bytes(code for code in random.Random(0).randbytes(300) if code > 31),
    ],
    ids=range(6),
)
def test_binary_junk_is_not_text_without_words(shipped, junk):
    assert shipped.scan(junk).flagged is None


@pytest.mark.parametrize(
    "text",
    ["https://a.cn\uff0c今天天气很好", "www.a.com/x公园", "http://a.com,Привет,мир", "⠓⠑⠇ ⠞⠓⠑"],
)
def test_foreign_words_that_touch_a_link_are_not_clean(shipped, text):
    assert shipped.scan_text(text).flagged is None
