"""The service that people write today: FastAPI around NudeDetector.detect.

python benchmarks/plain_service.py
"""

import os
import socket

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import uvicorn
from fastapi import FastAPI, UploadFile
from nudenet import NudeDetector

app = FastAPI(telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False))
detector = NudeDetector()


@app.post("/v1/scan")
def scan(file: UploadFile) -> list[dict]:
    return detector.detect(file.file.read())


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
