"""A package index on loopback: PEP 503's pages and wheels, and npm's package documents."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        kind, body = self.server.pages.get(self.path, ("text/plain", b""))
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Index(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.seen = {}, []

    def list_file(self, name, file, content):
        self.pages[f"/files/{file}"] = "application/octet-stream", content
        _, links = self.pages.get(f"/simple/{name}/", ("", b""))
        links += f'<a href="/files/{file}">{file}</a>'.encode()
        self.pages[f"/simple/{name}/"] = "text/html", links

    def wheel(self, name, version, files, requires=()):
        info = f"{name}-{version}.dist-info"
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        files = files | {
            f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires)]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        self.list_file(name, f"{name}-{version}-py3-none-any.whl", content.getvalue())

    def npm(self, name, files, **fields):
        manifest = {"name": name, "version": "1.0.0", **fields}
        content = tarball("package", files | {"package.json": json.dumps(manifest)})
        path = f"/{name}/-/{name}-1.0.0.tgz"
        self.pages[path] = "application/octet-stream", content
        dist = {"tarball": self.url + path, "shasum": hashlib.sha1(content).hexdigest()}
        versions = {"1.0.0": manifest | {"dist": dist}}
        document = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.pages[f"/{name}"] = "application/json", json.dumps(document).encode()


def tarball(folder, files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


@contextmanager
def serving():
    with Index() as index:
        threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        yield index
        index.shutdown()
