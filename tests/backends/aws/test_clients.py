import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from wakeful.backends.aws import clients


@pytest.mark.parametrize(
    ("service", "options", "attempts", "read_timeout"),
    [("sqs", {}, 3, 5), ("dynamodb", {}, 1, 5), ("lambda", {"retries": False, "read_timeout": 900}, 1, 900)],
)
def test_a_client_has_explicit_retries_and_timeouts(service, options, attempts, read_timeout):
    config = clients.client(service, **options).meta.config
    assert config.retries == {"mode": "standard", "total_max_attempts": attempts}
    assert (config.connect_timeout, config.read_timeout) == (2, read_timeout)


@pytest.mark.parametrize(("retries", "frozen"), [(False, 2), (True, 31)])
def test_no_request_goes_out_on_a_connection_from_before_a_freeze(monkeypatch, retries, frozen):
    ports, clock = [], SimpleNamespace(time=lambda: now)

    class Service(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            ports.append(self.client_address[1])
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(clients, "time", clock)
        now = time.time()
        client = clients.client("lambda", retries=retries)
        for pause in (0, 0.5, frozen):
            now += pause
            client.invoke(FunctionName="sandbox")["Payload"].read()
        client.close()
        server.shutdown()

    first, soon, thawed = ports
    assert first == soon != thawed


def test_a_function_makes_clients_without_listing_every_service(monkeypatch):
    monkeypatch.delattr("botocore.loaders.Loader.list_available_services")

    made = clients.client("sqs", session=clients.quick_session())

    assert "SendMessageBatch" in made.meta.service_model.operation_names
