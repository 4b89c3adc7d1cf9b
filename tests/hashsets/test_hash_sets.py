import csv
import hashlib
import io
import json
import random
import sqlite3
from contextlib import closing

import pytest
from container_support import CUP_JPEG, FACE_JPEG, zipped
from hypothesis import given
from hypothesis import strategies as st
from support import FACES, by_name, exported, run

import figleaf
from figleaf.hashsets.lists import read_list
from figleaf.hashsets.sets import HashSets
from figleaf.hashsets.table import HashTable
from figleaf.scanning.hooks import Digests


def digests(data):
    return Digests(*(hashlib.new(name, data).hexdigest() for name in Digests._fields))


CUP, FACE, OTHER = digests(CUP_JPEG), digests(FACE_JPEG), digests(b"other")


def vic(*records):
    return json.dumps({"@odata.context": "…/2.0/Media", "value": list(records)})


SETS = {
    "md5": f"{OTHER.md5}\n{CUP.md5}",
    "upper case": f"\r\n {CUP.sha1.upper()}\t\r\n\r\n",
    "comments": f"Known files\n# {FACE.md5}\n{CUP.sha256}\r",
    "sha256sum": f"{CUP.sha256}  cache/{FACE.md5}\n",
    "bsd": f"SHA1 ({FACE.md5}.jpg) = {CUP.sha1}\n",
    "nsrl": f'"SHA-1","MD5","CRC32","FileName"\n"{CUP.sha1}","{CUP.md5}","0A1B2C3D","a.jpg"\n',
    "semicolons": f"Export of 2026\n\nName;Size;MD5\n{FACE.md5}.jpg;12;0x{CUP.md5}\n;;\n",
    "vic": vic({"MediaID": 1, "MD5": CUP.md5.upper(), "SHA1": "", "PhotoDNA": "AAEC"}),
    "vic case": vic({"CaseID": "a", "Media": [{"sha1": CUP.sha1, "Category": None}]}),
    "vic nested": vic({"AlternativeHashes": [{"HashName": "SHA256", "HashValue": CUP.sha256}]}),
    "array": json.dumps([CUP.md5]),
    "named array": json.dumps({"name": "wanted", "hashes": [OTHER.md5, CUP.md5]}),
    "json lines": f'{{"md5": "{OTHER.md5}"}}\n{{"sha_256": "{CUP.sha256}", "name": "{FACE.md5}"}}',
    "json checksum": json.dumps({"sha256": OTHER.sha256, "files": [{"md5": CUP.md5}]}),
    "vic inner file": vic({"Attachments": [{"MD5": FACE.md5}], "MD5": CUP.md5}),
    "vic other file": vic({"MD5": CUP.md5, "MediaFiles": [{"MD5": FACE.md5}], "Category": 1}),
    "vic parent": vic({"ParentMD5": FACE.md5, "Parent": {"MD5": FACE.md5}, "MD5": CUP.md5}),
    "vic evidence": vic({"Media": [{"MD5": CUP.md5}], "MD5": FACE.md5}),
    "vic other algorithm": vic(
        {"MD5": CUP.md5, "AlternativeHashes": [{"HashValue": FACE.md5, "HashName": "EDK"}]}
    ),
    "md5sum escaped": f"{OTHER.md5}  x\n\\{CUP.md5}  a\\\\b.jpg\n",
    "md5sum of a cache": f"{CUP.md5}  {FACE.md5}\n{OTHER.md5} *{FACE.sha1}\n",
    "md5sum of a copy": f"{CUP.md5}  copy of {FACE.md5} , {FACE.md5}\n",
    "md5sum of a #": f"{CUP.md5}  Category=0,MD5\x0c#\n",
    "md5 -r": f"{CUP.md5} from {FACE.md5}\n",
    "bsd of a cache": f"\\SHA256 ({FACE.md5}) = {CUP.sha256}\n",
    "openssl": f"SHA2-256({FACE.md5})= {CUP.sha256}\n",
    "certutil": f"MD5 hash of a.jpg:\r\n{bytes.fromhex(CUP.md5).hex(' ')}\r\nCertUtil: done.\r\n",
    "powershell": f"Algorithm : MD5\nHash      : {CUP.md5}\nPath      : {FACE.md5}\n",
    "powershell table": f"Algorithm  Hash  Path\n---------  ----  ----\nMD5  {CUP.md5}  C:\\a\n",
    "hashdeep": "%%%% HASHDEEP-1.0\n%%%% size,md5,sha256,filename\n## $ hashdeep -l *\n##\n"
    f'1,{OTHER.md5},{OTHER.sha256},"a\n1,{CUP.md5},{CUP.sha256},b,{FACE.md5}\n',
    "several a line": f"{OTHER.md5}, {CUP.md5} ; {OTHER.sha1}",
    "name column": f"Name,MD5,Parent MD5\n{FACE.md5},{CUP.md5},{FACE.md5}\n",
    "unnamed hash": f"Fichier name;Empreinte\n{FACE.md5};{CUP.md5}\n",
    "title with a comma": f"MD5 hashes, checked\n{CUP.md5}  a.jpg\n",
    "excel formula": f'MD5,Size\n="{CUP.md5}",1\n\'{OTHER.md5},2\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", SETS)
def test_sets_are_read_as_people_save_them(tmp_path, name, encoding):
    (path := tmp_path / "set").write_bytes(SETS[name].encode(encoding))
    sets = HashSets([path], [], ["0"])
    assert sets.listing(CUP).alerts and not sets.listing(FACE).alerts and not sets.all[0].faults


@given(st.lists(st.binary(min_size=16, max_size=16)), st.binary(min_size=16, max_size=16))
def test_the_table_holds_just_what_it_was_given(held, asked):
    table = HashTable(([each.hex()], each[0] % 255) for each in held)
    for each in (*held, asked):
        assert table.find([each.hex()]) == ({each[0] % 255} if each in held else set())


@given(st.integers(1, 200), st.sampled_from(["\n", "\r\n", "\r"]))
def test_blocks_may_end_anywhere(size, end):
    text, faults = end.join([CUP.md5, f"a,{CUP.sha1}", "", FACE.md5[1:], FACE.sha256]), []
    blocks = (text[start : start + size] for start in range(0, len(text), size))
    found = [each for batch, *_ in read_list(blocks, faults) for each in batch]
    assert (found, faults) == ([CUP.md5, CUP.sha1, FACE.sha256], ["line 4"])


@pytest.fixture
def disk(tmp_path):
    (root := tmp_path / "disk").mkdir()
    for name, data in {
        "face.jpg": FACE_JPEG,
        "cup.jpg": CUP_JPEG,
        "a.zip": zipped({"inner.bin": b"other", "copy.jpg": FACE_JPEG}),
        "empty": b"",
    }.items():
        (root / name).write_bytes(data)
    return root


def write(path, *lines):
    path.write_text("\n".join(lines))
    return path


@pytest.mark.slow
def test_an_alert_ranks_first_and_an_ignored_file_is_skipped(disk, tmp_path):
    alerts = write(tmp_path / "wanted.txt", CUP.sha1, OTHER.md5, digests(b"").md5)
    known = write(tmp_path / "known.txt", FACE.sha256, CUP.md5)
    options = ["--alert-hashes", alerts, "--ignore-hashes", known, "--policy", FACES]
    results = by_name(run("scan", disk, "--json", *options).stdout)
    for name in ("cup.jpg", "inner.bin"):
        assert results[name]["flagged"] and results[name]["alerts"][0]["list"] == "wanted.txt"
    for name in ("face.jpg", "copy.jpg"):
        assert (results[name]["status"], results[name]["flagged"]) == ("skipped", None)
        assert "known.txt" in results[name]["reason"]
    assert results["a.zip"]["flagged"] and not results["empty"]["alerts"]
    done = run("scan", disk, "--alert-hashes", alerts, "--policy", FACES, "--fail-if-flagged")
    assert done.stdout.index("cup.jpg") < done.stdout.index("face.jpg") and done.returncode == 3
    assert "ALERT" in done.stdout and "in wanted.txt" in done.stdout


@pytest.mark.slow
def test_a_case_follows_its_sets_and_reads_only_the_files_that_they_touch(disk, tmp_path):
    case, listed = tmp_path / "case.db", write(tmp_path / "set.txt", CUP.md5, OTHER.sha1)

    def scan_with(*options):
        done = run("scan", disk, "--case", case, "--policy", FACES, *options)
        return done.stderr, exported(case)

    _, plain = scan_with()
    messages, alerted = scan_with("--alert-hashes", listed)
    assert "2 files read, 2 unchanged" in messages and len(exported(case, "--alerts")) == 2
    assert (
        next(iter(alerted.values()))["alerts"]
        and "0 files read" in scan_with("--alert-hashes", listed)[0]
    )
    assert scan_with()[1] == alerted
    assert scan_with("--withdraw-alerts", "set.txt")[1] == plain
    assert scan_with("--ignore-hashes", listed)[1][f"{disk}/cup.jpg"]["ignored_by"] == "set.txt"
    assert scan_with()[1] == plain


@pytest.mark.slow
def test_vic_categories_say_which_records_are_alerts_and_which_are_known(disk, tmp_path):
    both = write(
        tmp_path / "vic.json",
        vic({"MD5": CUP.md5, "Category": 0}, {"Category": "2", "MD5": FACE.md5}),
    )
    done = run("scan", disk, "--json", "--ignore-hashes", both)
    results = by_name(done.stdout)
    assert (results["cup.jpg"]["status"], results["face.jpg"]["status"]) == ("skipped", "ok")
    assert "left out 1 record" in done.stderr
    for known, name, category in (([0], "face.jpg", "2"), ([2], "cup.jpg", "0")):
        files = [disk / "cup.jpg", disk / "face.jpg"]
        first, second = figleaf.rank(
            figleaf.triage(files, alert_hashes=both, known_categories=known)
        )
        assert first.path.endswith(name) and first.alerts[0].category == category
        assert not second.alerts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,size\na,1\n", "no MD5"),
        (b"", "no MD5"),
        (vic({"MD5": CUP.md5})[:-2].encode(), "not valid JSON"),
        (b'{"a":' * 5000, "nested"),
        (b"SQLite format 3\0" + random.Random(0).randbytes(999), "SQLite"),
        (zipped({"NSRLFile.txt": CUP.md5}), "not text"),
        (f"<Files><File><Category>1</Category><MD5>{CUP.md5}</MD5></File></Files>".encode(), "XML"),
        (f"```json\n{vic({'MD5': CUP.md5, 'Category': 0})}\n```".encode(), "not valid JSON"),
        (f"- md5: {CUP.md5}\n  category: 0\n".encode(), "which hashes are category 0"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_set_that_cannot_be_read_stops_the_scan_before_it_begins(disk, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "set").write_bytes(content)
    done = run("scan", disk, "--json", "--alert-hashes", tmp_path / "set")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


@pytest.mark.slow
def test_a_malformed_hash_is_named_and_the_others_count(disk, tmp_path):
    listed = write(tmp_path / "set.txt", FACE.md5[:-1], CUP.md5)
    done = run("scan", disk, "--json", "--alert-hashes", listed)
    assert (
        by_name(done.stdout)["cup.jpg"]["alerts"]
        and "line 1" in done.stderr
        and done.returncode == 1
    )


def listing(folder, text, encoding="utf-8", known=("0",)):
    """For the face, then the cup: its alerts' categories, and whether it is ignored."""
    (path := folder / "set").write_bytes(text.encode(encoding))
    alert, ignore = HashSets([path], [], known), HashSets([], [path], known)
    return [
        ([it.category for it in alert.listing(file).alerts], bool(ignore.listing(file).ignored_by))
        for file in (FACE, CUP)
    ], alert.all[0].faults


ONE, ZERO = FACE.md5, CUP.md5
FACE_IS_WANTED = [(["1"], False), ([], True)]


def both(record):
    return vic(record(ONE, 1), record(ZERO, 0))


CATEGORISED = {
    "exifs": both(lambda md5, n: {"Category": n, "MD5": md5, "Exifs": [{"MD5": md5}]}),
    "key order": both(lambda md5, n: {"mediaFiles": [{"md5": md5}], "md5": md5, "CATEGORY": n}),
    "only nested": both(lambda md5, n: {"MediaFiles": [{"MD5": md5}], "Category": f"0{n}"}),
    "alternative": both(
        lambda md5, n: {
            "AlternativeHashes": [{"MD5": md5, "HashName": "PhotoDNA", "HashValue": "AAEC"}],
            "Category@odata.type": "#Int32",
            "Category": float(n),
            "MD5": md5,
        }
    ),
    "object": both(lambda md5, n: {"MD5": md5, "Category": {"Id": n, "Name": "A name"}}),
    "groups": both(lambda md5, n: {"hashes": [md5], "CategoryID": n}),
    "cases": both(lambda md5, n: {"Media": [{"MD5": md5}], "Category": n}),
    "csv": f"MediaID,Category,MD5,SHA1\n1,1,{ONE},{FACE.sha1}\n2,0,{ZERO},\n",
    "titles": f"sep=;\nHashes, by category\n;\n\nMD5 Hash;Catégorie\n{ONE};1,0\n{ZERO};0,0\n;\n",
    "tabs": f'"VIC Category"\t"sha-1"\r"Cat 1"\t"{FACE.sha1}"\r"0 - Known"\t"{CUP.sha1}"',
    "markdown": f"| md5 | cat |\n|---|---|\n| {ONE} | 1 |\n| {ZERO} | 0 |\n",
    "spaces": f"MD5 Hash      Category\n{ONE} 1\n{ZERO} 0\n",
    "commented header": f"# md5,category_id\n{ONE},1\n#{ZERO},2\n{ZERO},0\n",
    "two kinds": f"File Category,Category,IsPrecategorized,MD5\nx,1,0,{ONE}\nx,0,1,{ZERO}\n",
    "unknown hash name": f"Prüfsumme;Kategorie\n{ONE};1\n{ZERO};0\n",
    "joined": f"MD5,Category\n{ONE},1\nCategory;Size;SHA1\n0;1;{CUP.sha1}\n",
    "line breaks": f'MD5,Note,Category\n{ONE},"a,0\n""b"", {ZERO}\n",1\n{ZERO},,0\n',
    "stray quotes": f'Name,MD5,Category\n"a,{ONE},1\nb",{ZERO},0\n',
    "row without a hash": f"Name,MD5,Category\na,{ZERO},0\nmd5,,x.y\nb,{ONE},1\n",
    "two headers": f"MD5,2026,Category\nhex,name,code\n{ONE},,1\n{ZERO},,0\n",
    "labels": f"md5={ONE} category=1\nmd5={ZERO} category=0\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", CATEGORISED)
def test_a_category_counts_however_it_is_written(tmp_path, name, encoding):
    assert listing(tmp_path, CATEGORISED[name], encoding) == (FACE_IS_WANTED, [])


def test_known_categories_are_spelled_as_freely(tmp_path):
    text = f"MD5,Category\n{ONE},1\n{ZERO},IGNORABLE\n"
    assert listing(tmp_path, text, known=[" Ignorable"]) == (FACE_IS_WANTED, [])


@given(st.permutations([(ONE, 0), (FACE.sha1, 10), (FACE.sha256, 1), (ONE, None), (ZERO, 0)]))
@pytest.mark.slow
def test_where_records_disagree_the_file_is_not_harmless(tmp_path_factory, records):
    folder = tmp_path_factory.getbasetemp()
    as_json = vic(*({"Hash": it, "Category": n} for it, n in records))
    as_csv = "Hash,Category\n" + "".join(f"{it},{'' if n is None else n}\n" for it, n in records)
    assert listing(folder, as_json) == listing(folder, as_csv) == (FACE_IS_WANTED, [])


@pytest.mark.slow
def test_no_ignore_set_hides_what_another_says_is_not_harmless(disk, tmp_path):
    plain = write(tmp_path / "known.txt", FACE.sha256, CUP.sha256)
    table = write(tmp_path / "vic.csv", "MD5,Category", f"{ONE},1")
    done = run("scan", disk, "--json", "--ignore-hashes", plain, "--ignore-hashes", table)
    results = by_name(done.stdout)
    assert (results["face.jpg"]["status"], results["cup.jpg"]["status"]) == ("ok", "skipped")


@pytest.mark.parametrize("row", [f"a,{ONE},b,0,1", f"a,b,{ONE},,0", f"a;{ONE};;0", f"#1,{ONE},,0"])
def test_a_row_whose_category_is_in_doubt_is_named_and_is_not_harmless(tmp_path, row):
    found, (fault,) = listing(tmp_path, f"Name,MD5,Note,Category\n{row}\nb,{ZERO},,0\n")
    assert found == [([None], False), ([], True)] and fault.startswith("line 2 (")


@pytest.mark.parametrize(
    "text",
    [
        f"{ZERO}\n{FACE.sha256 * 2}  {ONE}",
        f"{ZERO}\nSHA3-256 (a) = {FACE.sha256}",
        f"{ZERO}\n{ONE}.jpg",
        f"{ZERO}\n1.23457E+31",
        f"{ZERO}\nabcdefghij/klmnopqrstu==",
        f"{ZERO}\n" * 200 + ONE.encode("utf-16-le").decode(),
        f"Name,MD5\na,{ZERO}\n{ONE},{ONE[:12]}",
        f"Name,MD5\na,{ZERO}\n{ONE},",
        json.dumps([ZERO, ONE[1:]]),
        vic({"MD5": ZERO}, {"MD5": ONE[1:], "Exifs": [{"MD5": ONE}]}),
        vic({"MD5": ZERO}, {"AlternativeHashes": [{"HashName": "SHA1", "HashValue": "12"}]}),
        json.dumps({"hashes": [{"md5": ZERO}, {"md5": ONE[1:]}]}),
    ],
    ids=range(12),
)
def test_no_hash_is_dropped_in_silence(tmp_path, text):
    found, faults = listing(tmp_path, text)
    assert found == [([], False), ([None], True)] and len(faults) == 1


@given(
    st.lists(st.tuples(st.text('a0,;"\n #', max_size=6), st.integers(0, 2)), max_size=12),
    st.permutations(range(3)),
    st.sampled_from(",;\t|"),
    st.integers(1, 300),
)
def test_a_table_gives_back_what_a_spreadsheet_saved(notes, order, separator, size):
    rows = [(f"{number:032x}", str(n), f"x{note}") for number, (note, n) in enumerate(notes)]
    writer = csv.writer(file := io.StringIO(), delimiter=separator)
    writer.writerows([row[place] for place in order] for row in [("MD5", "Category", "x"), *rows])
    text, faults = file.getvalue(), []
    records = read_list((text[at : at + size] for at in range(0, len(text), size)), faults)
    found = sorted((each, category) for hashes, category, _ in records for each in hashes)
    assert (found, faults) == ([row[:2] for row in rows], [])


def test_a_long_list_without_categories_is_read_whole(tmp_path):
    chance = random.Random(0)
    hashes = [chance.randbytes(16).hex() for _ in range(110_000)]
    sets = HashSets([write(tmp_path / "a", vic(*({"MD5": it} for it in hashes)))], [], ["0"])
    assert sets.all[0].description()["hashes"] == len(hashes)
    assert all(sets.listing(CUP._replace(md5=it)).alerts for it in hashes[::1000])
    with pytest.raises(figleaf.SetupError, match="a category comes after"):
        listing(tmp_path, json.dumps({"hashes": hashes, "category": 1}))


def test_the_old_nsrl_file_ignores_nothing_that_it_marks_as_malicious(tmp_path):
    text = (
        '"SHA-1","MD5","CRC32","FileName","FileSize","ProductCode","OpSystemCode","SpecialCode"\n'
        f'"{FACE.sha1}","{ONE}","0A1B2C3D","a.jpg",1,2,"358","M"\n'
        f'"{CUP.sha1}","{ZERO}","0A1B2C3D","5" disk",1,2,"358",""\n'
        f'"{OTHER.sha1}","{OTHER.md5}","0A1B2C3D","{ONE}",1,2,"358",""\n'
    )
    assert listing(tmp_path, text) == ([(["M"], False), ([None], True)], [])


NSRL = {
    "minimal": """
        CREATE TABLE FILE (sha256, sha1, md5, crc32, file_name, file_size, package_id,
            PRIMARY KEY (sha256, sha1, md5, crc32, file_name, file_size, package_id));
        INSERT INTO FILE VALUES ('{0}', '{1}', '{2}', '0', '{3}', 1, 1),
            ('{0}', '{1}', '{2}', '0', '{3}', 1, 2);""",
    "full": """
        PRAGMA journal_mode = WAL;
        CREATE TABLE METADATA (metadata_id PRIMARY KEY, key_hash, image_hash, path, file_name,
            crc32, md5, sha1, sha256);
        CREATE VIEW FILE AS SELECT sha256, sha1, md5, file_name FROM METADATA;
        INSERT INTO METADATA VALUES (1, '{3}', '{3}', '', '{3}', '0', '{2}', '{1}', '{0}'),
            (2, '{3}', NULL, '', '', '0', '', NULL, '');""",
}


@pytest.mark.slow
@pytest.mark.parametrize("schema", NSRL)
def test_the_nsrl_database_is_read_and_left_as_it_was(disk, tmp_path, schema):
    (folder := tmp_path / "nsrl #1?%20").mkdir()
    with closing(sqlite3.connect(path := folder / "RDS.db")) as database:
        database.executescript(NSRL[schema].format(*(it.upper() for it in CUP[::-1]), ONE))
    before = path.read_bytes()
    done = run("scan", disk, "--json", "--ignore-hashes", path)
    ignored = [name for name, it in by_name(done.stdout).items() if it["ignored_by"]]
    assert (ignored, done.returncode) == (["cup.jpg"], 0)
    assert (list(folder.iterdir()), path.read_bytes()) == ([path], before)
    described = HashSets([], [path], ["0"]).all[0].description()
    assert (described["hashes"], described["sha256"]) == (3, digests(before).sha256)


def test_a_database_that_is_not_whole_or_not_the_nsrls_is_refused(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "RDS.db")) as database:
        database.execute("CREATE TABLE notes (md5)")
        with pytest.raises(figleaf.SetupError, match="not the NSRL's"):
            HashSets([], [path], ["0"])
        database.executescript(NSRL["full"].format(*CUP[::-1], ONE))
        with pytest.raises(figleaf.SetupError, match=r"part of it is in RDS\.db-wal"):
            HashSets([], [path], ["0"])


@pytest.mark.parametrize("form", ["MD5,Grade\n{},0\n{},1\n", "MD5\n{} 0\n{} 1\n", "{};0\n{};2\n"])
def test_a_grade_or_a_bare_digit_keeps_a_file_from_being_ignored(tmp_path, form):
    (path := tmp_path / "set").write_text(form.format(CUP.md5, FACE.md5))
    sets = HashSets([], [path], ["0"])
    assert sets.listing(CUP).ignored_by and not sets.listing(FACE).ignored_by
