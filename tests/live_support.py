"""A real streaming server on loopback, publishers that keep real time, and a running watch."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from queue import Queue

import av

MEDIAMTX = shutil.which("mediamtx")
COMMAND = [sys.executable, "-m", "figleaf", "watch"]
PASSWORD = "hunter2secret"


class MediaServer:
    """Anyone may publish; reading takes the password."""

    def __init__(self, folder):
        with ExitStack() as stack:
            held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.ports = dict(
                zip(("rtsp", "rtmp", "hls"), (it.getsockname()[1] for it in held), strict=True)
            )
        settings = {
            **{f"{name}Address": f"127.0.0.1:{port}" for name, port in self.ports.items()},
            "rtspTransports": ["tcp"],
            "hlsVariant": "mpegts",
            "hlsAlwaysRemux": True,
            "webrtc": False,
            "srt": False,
            "paths": {"all_others": {}},
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
        }
        self._settings = folder / "mediamtx.yml"
        self._settings.write_text(json.dumps(settings))
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [MEDIAMTX, self._settings], stdout=subprocess.DEVNULL, cwd=self._settings.parent
        )
        for _ in range(500):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["hls"])):
                return
            time.sleep(0.01)
        raise TimeoutError("mediamtx did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def address(self, protocol, name="cam"):
        place = f"127.0.0.1:{self.ports[protocol]}/{name}"
        return {
            "rtsp": f"rtsp://viewer:{PASSWORD}@{place}",
            "rtmp": f"rtmp://{place}?user=viewer&pass={PASSWORD}",
            "hls": f"http://viewer:{PASSWORD}@{place}/index.m3u8",
        }[protocol]

    @contextmanager
    def publishing(self, film, name="cam"):
        """Plays the film in a loop. Gives the wall-clock time of its first frame."""
        stopping, out = (
            threading.Event(),
            av.open(
                f"rtsp://127.0.0.1:{self.ports['rtsp']}/{name}",
                "w",
                "rtsp",
                options={"rtsp_transport": "tcp"},
            ),
        )
        with av.open(str(film)) as source:
            video = source.streams.video[0]
            stream, tick, length = (
                out.add_stream_from_template(video),
                Fraction(video.time_base),
                video.duration,
            )
        out.start_encoding()
        began = time.time()

        def send():
            with suppress(av.FFmpegError), out:
                for lap in range(1_000_000):
                    with av.open(str(film)) as source:
                        for packet in (it for it in source.demux(video=0) if it.size):
                            packet.pts, packet.dts = (
                                packet.pts + lap * length,
                                packet.dts + lap * length,
                            )
                            if stopping.wait(max(0, began + packet.dts * tick - time.time())):
                                return
                            packet.stream = stream
                            out.mux(packet)

        thread = threading.Thread(target=send)
        thread.start()
        try:
            yield began
        finally:
            stopping.set()
            thread.join()


class Watch:
    def __init__(self, *arguments, **options):
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self.events, self._coming = [], Queue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.events.append(event := {**json.loads(line), "received": time.time()})
            self._coming.put(event)

    def next(self, kind, seconds=30):
        deadline = time.time() + seconds
        while (event := self._coming.get(timeout=max(0, deadline - time.time())))["event"] != kind:
            pass
        return event

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.messages = self.process.stderr.read()
        assert (
            PASSWORD not in self.messages + json.dumps(self.events)
            and "Traceback" not in self.messages
        )


def scenes(events):
    """Each end must follow its own start."""
    turns = [event for event in events if event["event"] in ("start", "end")]
    for start, end in zip(turns[::2], turns[1::2], strict=True):
        assert (start["event"], end["event"], start["time"]) == ("start", "end", end["start"])
    return [(end["start"], end["time"]) for end in turns[1::2] if not end["is_glimpse"]]


def watched(source, *arguments, **settings):
    import figleaf

    return [event.model_dump() for event in figleaf.watch(source, *arguments, **settings)]
