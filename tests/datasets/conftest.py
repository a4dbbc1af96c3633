import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from alphafair.datasets import acs, compas, uci


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if self.path not in server.files:
            self.send_error(404)
            return
        if server.failures:
            self.send_error(server.failures.pop(0))
            return
        if server.silent:
            server.closing.wait(10)
            return
        content = server.files[self.path]
        self.send_response(200)
        if server.states_length:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if server.cuts_off else content)
        if server.stalls:
            self.wfile.flush()
            server.closing.wait(10)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def publisher(monkeypatch, tmp_path):
    """Every download in these tests goes to this server, and into an empty cache."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Publisher)
    server.files, server.requests, server.closing = {}, [], threading.Event()
    server.cuts_off, server.silent, server.states_length = False, False, True
    server.failures, server.stalls = [], False
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.cache = tmp_path / "cache"
    monkeypatch.setenv("ALPHAFAIR_CACHE", str(server.cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(acs, "URL", server.url + "/{year}/csv_p{state}.zip")
    monkeypatch.setattr(uci, "BANK_URL", server.url + "/bank+marketing.zip")
    monkeypatch.setattr(compas, "URL", server.url + "/compas.csv")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def zipped():
    def pack(files):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return content.getvalue()

    return pack
