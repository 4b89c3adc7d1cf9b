"""A case, and the review server on it."""

import http.client
import json
import signal
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from container_support import CUP_JPEG, FACE_JPEG, zipped
from film_support import write_film
from support import COMMAND, CUP, FACE, FACES, face_between, run, write_video
from text_support import SPAM, WALK

HOSTILE = "<img src=x onerror=alert(1)>\udce9.jpg"


def write_exhibit(folder):
    (folder / "films").mkdir(parents=True)
    write_film(
        folder / "films/two.mkv",
        [(CUP, 2), (FACE, 2), (CUP, 4), (FACE, 2), (CUP, 2)],
        rate=12,
        beep=3,
    )
    write_video(folder / "films/old.avi", face_between(1, 3, 4), codec="mpeg4")
    write_video(folder / "films/plain.mp4", face_between(0, 0, 3))
    for name, data in {
        "face.jpg": FACE_JPEG,
        HOSTILE: FACE_JPEG + b"1",
        "films/copy.jpg": FACE_JPEG,
        "cup.jpg": CUP_JPEG,
        "a.zip": zipped(
            {"cup.jpg": CUP_JPEG + b"1", "in.zip": zipped({"deep.jpg": FACE_JPEG + b"2"})}
        ),
        "post.txt": f"{WALK}\n{SPAM} <b>Click</b> on this link right now.\n{WALK}".encode(),
        "broken.mp4": b"no video",
        "data.bin": bytes(range(32)) * 9,
    }.items():
        (folder / name).write_bytes(data)
    return folder


def scan_into(case, folder, *options, policy=FACES):
    assert run("scan", folder, "--case", case, "--policy", policy, *options).returncode in (0, 1)
    return case


class Server:
    def __init__(self, address, process):
        self.address, self.process, parts = address, process, urlsplit(address)
        self.host, self.token = parts.netloc, parts.query.removeprefix("token=")

    def request(self, path, body=None, **headers):
        sent = {"X-Token": self.token, "Content-Type": "application/json", **headers}
        with closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, data, {name: it for name, it in sent.items() if it})
            response = connection.getresponse()
            response.data = response.read()
            return response

    def ask(self, path, body=None):
        response = self.request(f"/api/{path}", body)
        assert response.status == 200, response.data
        return json.loads(response.data)

    def file(self, name):
        [entry] = self.ask(f"queue?place=all&folder={name}")
        return f"files/{entry['subject']}"

    def decide(self, name, **change):
        return self.ask(f"{self.file(name)}/decision", change)["result"]


@contextmanager
def reviewing(case, *options):
    with subprocess.Popen(
        [*COMMAND, "review", case, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield Server(process.stdout.readline().strip(), process)
        finally:
            process.send_signal(signal.SIGTERM)
            messages = process.communicate(timeout=20)[1]
    assert "Traceback" not in messages and "Warning" not in messages, messages
