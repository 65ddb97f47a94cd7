"""By default nothing leaves the machine, and a W&B run that is synced later holds nothing about the data."""

import http.server
import os
import re
import shutil
import socket
import subprocess
import sys
import threading

import pytest
from helpers import ROOT, TINY, run
from test_onnx import export

from faceuq import load_recognizer

# Python's own sockets are watched by an audit hook. W&B's service is not Python, so a proxy watches it.
WATCHED = """
import runpy, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("localhost", "127.0.0.1", "::1"):
        print("OUTSIDE", host, file=sys.stderr)
        raise OSError("blocked")

sys.addaudithook(watch)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def proxy():
    class Recorder(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            server.requests.append(self.raw_requestline)
            return False

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder)
    server.requests = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_default_runs_open_no_connection_and_log_no_name_path_or_image(tmp_path, faces, proxy):
    root, output = shutil.copytree(faces, tmp_path / "secret-study"), tmp_path / "out"
    (root / "generated_test_0000/00.jpg").write_bytes(b"")
    address = f"http://127.0.0.1:{proxy.server_port}"
    environment = {
        key: value for key, value in os.environ.items() if key.lower() not in ("no_proxy", "no_albumentations_update")
    }
    environment |= {"HTTPS_PROXY": address, "HTTP_PROXY": address, "WANDB_MODE": "online", "WANDB_API_KEY": "0" * 40}
    training = ["train.py", "experiment=classifier", *(option for option in TINY if "wandb" not in option)]
    for script, *options in (
        training,
        ["evaluate.py", "data=folders", "recognizer=trained", f"recognizer.weights={output}"],
    ):
        arguments = [
            sys.executable,
            "-c",
            WATCHED,
            ROOT / script,
            *options,
            f"data.root={root}",
            f"output_dir={output}",
        ]
        result = subprocess.run(
            arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        assert "OUTSIDE" not in result.stderr
    assert not proxy.requests

    files = [
        file
        for file in output.glob("wandb/**/*")
        if file.is_file() and "logs" not in file.parts and not file.is_symlink()
    ]
    logged = b"".join(file.read_bytes() for file in files)
    assert all(
        expected in logged
        for expected in (b"val/eer", b"val/reject_curve", b"pauc/oracle", b"curves/det", b"tables/pauc", b"test_resnet")
    )
    assert not re.search(rb"secret-study|generated_test|\.jpg|\xff\xd8\xff\xe0|\x89PNG", logged)
    assert len(socket.gethostname()) < 6 or socket.gethostname().encode() not in logged


def test_going_online_without_a_login_does_not_prompt(tmp_path, faces, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    with pytest.raises(SystemExit, match="needs a login"):
        run(
            "train", "experiment=classifier", *TINY, f"data.root={faces}", "wandb.mode=online", f"output_dir={tmp_path}"
        )


def test_onnx_runtime_is_told_not_to_report_before_it_is_imported(tmp_path, trained):
    script = """
import os, sys, faceuq
def watch(event, what):
    if event == "import" and what[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
faceuq.load_recognizer("onnx", sys.argv[1])"""
    model = export(load_recognizer("trained", trained), tmp_path / "m.onnx")
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script, model], env=environment).split() == [b"1"]
