import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from elman.cli.main import run
from elman.service import app, text_tasks, worker


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9", "Origin": "http://[::1]:9"}, 200),
        ({"Host": "names.example", "Origin": "https://names.example"}, 200),
        ({"Origin": "https://names.example"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_hosts_and_origins(client, headers, status):
    assert client.post("/v1/predict", json={"texts": []}, headers=headers).status_code == status


def test_responses_forbid_caching(client):
    responses = [client.get(path) for path in ("/", "/missing", "/v1/predict")]
    responses += [client.post("/v1/predict", json=body) for body in ({"texts": ["a"]}, {})]
    responses.append(client.post("/v1/annotate", content="surname\nRossi\n"))
    assert [response.status_code for response in responses] == [200, 404, 405, 200, 422, 200]
    for response in responses:
        assert response.headers["cache-control"] == "no-store"
        assert "default-src 'none'" in response.headers["content-security-policy"]


def test_page_has_no_external_urls(client):
    assert [client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]
    files = [
        f"/page/{file.name}" for file in app.PAGE_DIRECTORY.iterdir() if file.name != "index.html"
    ]
    for path in ["/", "/openapi.json", *files]:
        text = client.get(path).raise_for_status().text
        assert set(re.findall(r"https?://[^\"]*", text)) <= {"http://www.w3.org/2000/svg"}


def test_a_bug_is_logged_without_the_name(client, monkeypatch, caplog):
    def raise_key_error(_, text, **options):
        raise KeyError(text)

    monkeypatch.setattr(text_tasks, "explain_text", raise_key_error)
    name = "Secretovsky"
    assert client.post("/v1/explain", json={"text": name}).status_code == 500
    assert "KeyError" in caplog.text
    assert "in raise_key_error" in caplog.text
    assert name not in caplog.text + str(worker._convert_error(KeyError(name)))


def test_port_in_use_is_reported(tiny_model_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert run(["serve", "-m", str(tiny_model_path), "--port", str(port)]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_prints_only_its_address(tiny_model_path):
    command = [sys.executable, "-c", "from elman.cli.main import main; main()", "serve"]
    command += ["-m", str(tiny_model_path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline().decode())[0]
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                assert client.post("/v1/predict?Rossi", json={"texts": ["Rossi"]}).is_success
                assert client.post("/v1/predict", content="Rossi").is_client_error
                assert client.get("/Rossi").is_client_error
            server.send_signal(signal.SIGINT)
            assert server.stdout.read().strip() == b""
            assert server.wait() == 130
        finally:
            server.kill()
