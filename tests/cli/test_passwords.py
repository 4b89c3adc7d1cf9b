"""Known passwords, through every command that opens an encrypted file."""

import json

import pytest
from archive_support import aes_entry, zip_of
from container_support import FACE_JPEG
from review_support import reviewing
from service_support import serving
from support import FACES, run

import figleaf

pytestmark = pytest.mark.slow
PASSWORD = "correct-horse"
ADVICE = "pass --passwords"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    (folder / "a.zip").write_bytes(zip_of(aes_entry("face.jpg", FACE_JPEG, PASSWORD.encode())))
    (folder / "known.txt").write_text(f"wrong\n{PASSWORD}\n")
    options = ("--policy", FACES, "--passwords", "known.txt", "--case", "case.db")
    done = run("scan", "a.zip", *options, cwd=folder)
    assert done.returncode in (0, 1) and PASSWORD not in done.stdout + done.stderr
    return folder


def test_neither_the_case_nor_an_export_holds_the_password(folder):
    assert not any(PASSWORD.encode() in it.read_bytes() for it in folder.glob("case.db*"))
    lines = run("export", folder / "case.db").stdout
    assert PASSWORD not in lines and 2 in [
        json.loads(it)["password_line"] for it in lines.splitlines()
    ]


def test_a_report_needs_the_password_for_its_thumbnail(folder):
    report = ("export", "case.db", "--format", "html", "--pictures")
    without = run(*report, cwd=folder)
    assert without.returncode == 1 and ADVICE in without.stderr
    done = run(*report, "--passwords", "known.txt", cwd=folder)
    assert done.returncode == 0 and "data:image/jpeg" in done.stdout
    assert PASSWORD not in done.stdout + done.stderr


def test_review_needs_it_for_a_preview(folder):
    with reviewing(folder / "case.db") as server:
        refused = server.request(f"/api/{server.file('face.jpg')}/picture")
    assert refused.status == 422 and ADVICE.encode() in refused.data
    with reviewing(folder / "case.db", "--passwords", folder / "known.txt") as server:
        assert server.request(f"/api/{server.file('face.jpg')}/picture").status == 200


def test_explain_needs_it_for_a_heatmap(folder):
    member = f"{folder}/a.zip!/face.jpg"
    with pytest.raises(figleaf.FigleafError, match=ADVICE):
        figleaf.explain(member, policy=FACES)
    assert figleaf.explain(member, policy=FACES, passwords=folder / "known.txt")["score"] > 0.5


def test_the_service_tries_them(folder, tmp_path):
    options = ("--policy", FACES, "--workers", 1, "--passwords", folder / "known.txt")
    with serving(tmp_path, *options) as service:
        result = service.scan("a.zip", (folder / "a.zip").read_bytes())
    assert result["flagged"] and PASSWORD not in json.dumps(result)
