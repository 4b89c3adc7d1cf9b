"""Certificates, secret addresses, and the process that decodes."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import psutil
import pytest
from live_support import PASSWORD, MediaServer, Watch, WebServer, kinds, playlist, watched
from support import CUP, FACE, FACES, film, write_video

import figleaf
from figleaf.live import decoder_process

LIVE = {"options": {"tune": "zerolatency", "g": "12"}}
needs_mediamtx = pytest.mark.needs("mediamtx")


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A CA, and servers' certificates, each with its key."""
    folder = tmp_path_factory.mktemp("keys")
    signed = ["-CA", "ca.pem", "-addext", "basicConstraints=CA:FALSE", "-addext"]
    for name, more in {
        "ca": [],
        "signed": [*signed, "subjectAltName=IP:127.0.0.1"],
        "misnamed": [*signed, "subjectAltName=DNS:camera.invalid,IP:127.0.0.9"],
        "own": ["-addext", "subjectAltName=IP:127.0.0.1"],
    }.items():
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        )
        made = subprocess.check_output(
            [*command.split(), "-keyout", "-", *more], cwd=folder, stderr=subprocess.DEVNULL
        )
        (folder / f"{name}.pem").write_bytes(made)
    return folder


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "a.ts", film((FACE, 2)), **LIVE)


def first_event(source, **settings):
    with closing(figleaf.watch(source, FACES, **settings)) as events:
        return next(it for it in events if it.event not in ("heartbeat", "stalled", "overloaded"))


@pytest.mark.realtime
@pytest.mark.needs("openssl")
@pytest.mark.parametrize(
    "scheme", ["https", *(pytest.param(it, marks=needs_mediamtx) for it in ("rtsps", "rtmps"))]
)
@pytest.mark.parametrize("name", ["signed", "misnamed", "own"])
def test_a_certificate_is_verified(tmp_path, keys, clip, monkeypatch, scheme, name):
    certificate, logins = keys / f"{name}.pem", []
    with ExitStack() as stack:
        if scheme == "https":
            web = stack.enter_context(WebServer(tmp_path, certificate))
            source, logins = f"{web.login_url}/private/a.ts", web.logins
        else:
            stack.callback((server := MediaServer(tmp_path, certificate)).kill)
            stack.enter_context(
                server.publishing(write_video(tmp_path / "a.mp4", film((CUP, 1)), **LIVE))
            )
            source = server.address(scheme)
        if name != "own":
            monkeypatch.setenv("SSL_CERT_FILE", str(keys / "ca.pem"))  # as one of the system's
        event = first_event(source)
        if name == "signed":
            assert event.event == "connected"
            return
        assert event.event == "error" and "certificate was refused" in event.reason
        assert ("host name" if name == "misnamed" else "--ca-file") in event.reason and not logins
        if name == "own":
            assert first_event(source, ca_file=certificate).event == "connected"


@pytest.mark.needs("openssl")
def test_what_a_playlist_or_a_redirect_names_is_verified_too(tmp_path, keys, clip):
    with (
        WebServer(tmp_path, keys / "signed.pem") as good,
        WebServer(tmp_path, keys / "own.pem") as bad,
    ):
        elsewhere = f"{bad.login_url}/private"
        good.redirects["/moved"] = f"{elsewhere}/a.ts"
        texts = {
            "segment": playlist(f"{elsewhere}/a.ts"),
            "key": playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="{elsewhere}/key"', "a.ts"),
            "variant": f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{elsewhere}/segment.m3u8\n",
            "redirect": playlist("moved"),
            "later": playlist("a.ts", f"{elsewhere}/a.ts"),
        }
        for name, text in texts.items():
            (tmp_path / f"{name}.m3u8").write_text(text)
        sources = [f"{good.url}/moved", *(f"{good.url}/{name}.m3u8" for name in texts)]
        events = watched(sources, FACES, ca_file=keys / "ca.pem", retries=0)
    refused = {it["input"] for it in events if "certificate was refused" in (it["reason"] or "")}
    assert refused == set(range(len(sources))) and bad.paths == []
    assert PASSWORD not in json.dumps(events)


@pytest.mark.needs("openssl")
def test_a_password_goes_only_to_its_own_server(tmp_path, keys, clip):
    with WebServer(tmp_path, keys / "signed.pem") as own, WebServer(tmp_path) as other:
        own.redirects["/moved"] = f"{other.url}/private/a.ts"
        (tmp_path / "a.m3u8").write_text(playlist("a.ts", f"{other.url}/private/a.ts"))
        sources = [f"{own.login_url}/private/{name}" for name in ("a.m3u8", "moved")]
        events = watched(sources, FACES, ca_file=keys / "ca.pem", retries=0)
    assert "start" in kinds(events) and len(other.paths) == 2 and other.logins == []


def test_a_camera_may_ask_for_a_digest(tmp_path, clip):
    with WebServer(tmp_path) as web:
        assert first_event(f"{web.login_url}/digest/a.ts").event == "connected"
        assert "401" in first_event(f"{web.url}/digest/a.ts").reason


def test_a_file_without_certificates_or_sources_is_a_wrong_call(tmp_path):
    (tmp_path / "empty").write_text("# nothing\n")
    (tmp_path / "binary").write_bytes(b"\xff\xfe\0")
    for name in ("empty", "binary", "absent"):
        for option in ("ca_file", "source_file"):
            with pytest.raises(figleaf.SetupError, match=name):
                figleaf.watch("a.ts", **{option: tmp_path / name})


@pytest.mark.slow
def test_an_address_from_a_file_is_shown_nowhere(tmp_path, clip):
    with WebServer(tmp_path) as web:
        lines = ["\ufeff# cameras", f"{web.login_url}/private/a.ts", f"{web.url}/{PASSWORD}", "-"]
        (tmp_path / "cameras").write_text("\r\n".join(lines), "utf-8")
        arguments = "--source-file", "cameras", "--policy", FACES.resolve(), "--retries", 0
        with Watch(*arguments, cwd=tmp_path, stdin=subprocess.PIPE) as watch:
            assert watch.next("start", 120)["stream"] == "cameras:2"
            parent = psutil.Process(watch.process.pid)
            for process in (parent, *parent.children()):
                with suppress(psutil.Error):
                    assert PASSWORD not in repr((process.cmdline(), process.environ()))
            watch.process.stdin.close()
            assert watch.process.wait(120) == 1
    assert "cameras:3: the server answered 404" in watch.messages


def decoders():
    return [it for it in psutil.Process().children() if "figleaf.live" in " ".join(it.cmdline())]


@pytest.mark.realtime
@needs_mediamtx
@pytest.mark.parametrize("fault", ["crashed", "hung"])
def test_a_decoder_that_fails_costs_a_reconnection_and_a_gap(tmp_path, monkeypatch, fault):
    server, seen = MediaServer(tmp_path), []
    with ExitStack() as stack:
        stack.callback(server.kill)
        stack.enter_context(
            server.publishing(write_video(tmp_path / "a.mp4", film((FACE, 1)), **LIVE))
        )
        for event in stack.enter_context(closing(figleaf.watch(server.address("rtsp"), FACES))):
            seen.append(event.model_dump())
            if event.event == "start" and kinds(seen).count("start") == 1:
                [decoder] = decoders()
                monkeypatch.setattr(decoder_process, "HANG_SECONDS", 2)
                decoder.send_signal(signal.SIGKILL if fault == "crashed" else signal.SIGSTOP)
            elif event.event == "reconnecting":
                monkeypatch.undo()
            elif event.event == "start" and "reconnecting" in kinds(seen):
                break
    assert any(fault in it["reason"] for it in seen if it["event"] == "gap")
    assert decoders() == []


@pytest.mark.realtime
def test_a_file_goes_on_after_its_decoder_crashes(tmp_path):
    video, seen = write_video(tmp_path / "a.mkv", film((CUP, 20), (FACE, 1.5))), []
    for event in figleaf.watch(video, FACES):
        seen.append(event.model_dump())
        if event.event == "connected" and kinds(seen) == ["connected"]:
            decoders()[0].kill()
    assert kinds(seen) == ["connected", "reconnecting", "connected", "gap", "start", "end", "ended"]
    assert next(it["time"] for it in seen if it["event"] == "start") == pytest.approx(20, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_decoder_outlives_the_watch(clip, ending):
    with Watch("-", "--policy", FACES, stdin=subprocess.PIPE) as watch:
        watch.process.stdin.buffer.write(clip.read_bytes() * 2)
        watch.process.stdin.flush()
        watch.next("start", 120)
        [decoder] = psutil.Process(watch.process.pid).children()
        watch.process.send_signal(ending)
        # It holds the watch's standard error, which ends only once both have gone.
        assert watch.process.stderr.read() == ""
        assert ending == signal.SIGKILL or not decoder.is_running()


def test_a_script_needs_no_main_guard(tmp_path, clip):
    (tmp_path / "script.py").write_text(
        "import figleaf\nprint('once')\n"
        f"for event in figleaf.watch('-', {str(FACES.resolve())!r}):\n"
        "    if event.event == 'start':\n        print(event.severity)\n        break\n"
    )
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, input=clip.read_bytes(), capture_output=True, timeout=300)
    assert (done.stdout.split(), done.stderr) == ([b"once", b"1"], b"")
