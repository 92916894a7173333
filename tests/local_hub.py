"""A stand-in for the model hub on loopback, which serves one folder and can be made to fail."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

OWNER = "course"  # every model of this owner is the one folder
COMMIT = "1" * 40


class Hub(ThreadingHTTPServer):
    """`fault` is None, "down" (no answer), "busy" (503), "cut" or "stall", and strikes files that match."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault, self.strikes, self.struck = None, "", 0
        self.stalled, self.released = threading.Event(), threading.Event()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), "X_Repo_Commit": COMMIT, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        name = path.rpartition("/")[2]
        fault = hub.fault if hub.strikes in name else None
        hub.struck += fault is not None
        if fault == "down":
            return
        if fault == "busy":
            self.reply(503)
        elif f"/{OWNER}/" not in path:
            self.reply(404, X_Error_Code="RepoNotFound")
        elif path.startswith("/api/"):
            self.describe(path)
        elif name in hub.files:
            self.send_file(hub.files[name], fault)
        else:
            self.reply(404, X_Error_Code="EntryNotFound")

    do_HEAD = do_GET

    def describe(self, path):
        files = self.server.files
        if "/tree/" not in path:
            answer = {
                "id": f"{OWNER}/tiny",
                "sha": COMMIT,
                "siblings": [{"rfilename": name} for name in files],
            }
        elif path.endswith(("/main", COMMIT)):
            answer = [{"type": "file", "path": name, "size": len(files[name]), "oid": name} for name in files]
        else:
            answer = []
        self.reply(200, json.dumps(answer).encode())

    def send_file(self, content, fault):
        etag = hashlib.sha256(content).hexdigest()
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        rest = content[start:]
        sent = content[start : len(content) // 2] if fault else rest
        self.reply(206 if start else 200, sent, Content_Length=len(rest), ETag=f'"{etag}"')
        if fault == "stall" and self.command == "GET":
            self.server.stalled.set()
            self.server.released.wait()


@contextmanager
def local_hub(folder):
    with Hub(folder) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.released.set()
            hub.shutdown()
