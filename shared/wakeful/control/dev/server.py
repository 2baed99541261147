"""Putting `dev` together: HTTP and the workers in threads, and the scheduler in the main one."""

import logging
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

import uvicorn

from wakeful.backends.local.disk import DiskTrouble
from wakeful.control.address import HOST
from wakeful.control.api.admin import Admin
from wakeful.control.api.http import explain
from wakeful.control.api.routes.logins import new_login
from wakeful.control.console import server as console
from wakeful.control.dev.gateway import Gateway, Message
from wakeful.control.dev.polling import polling
from wakeful.control.dev.reporter import Reporter
from wakeful.control.dev.workers import working
from wakeful.errors import Forbidden, Refused
from wakeful.kernel.access import directory
from wakeful.kernel.engine.kernel import Kernel
from wakeful.runtime import (
    deferred,  # noqa: F401  # loaded at the start, and not by a worker's thread
    due_items,  # noqa: F401  # likewise
    ingress,
    rewind,
)
from wakeful.runtime.local import OUTAGE, Local
from wakeful.runtime.sweep import Routes, sweep
from wakeful.substrate.identity.permissions import OWNER
from wakeful.triggers import hooks

PASS_SECONDS = 0.5
HORIZON = timedelta(seconds=2)
REQUEST_THREADS = 16
SHUTDOWN_HOOK_SECONDS = 10

logger = logging.getLogger(__name__)


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port), backlog=1024)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise Refused(f"Port {port} cannot be used: {reason}. Give another --port, or 0 for any free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms behind its head
    return listener


def url_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


def serve(local: Local, listener: socket.socket, reporter: Reporter) -> None:
    """Until SIGINT or SIGTERM. The first pass comes before the first answer, so /health means ready."""
    url, store = url_of(listener), local.kernel.store
    routes = Routes(send_new=True)

    def make_pass(*, afresh: bool = False) -> None:
        if undone := rewind.undo_pretence(store):
            reporter.say(undone)
        if local.refresh():
            reporter.introduce(local.kernel, url)
        local.last_pass.note(store.clock.now(), OUTAGE)
        sweep(store, HORIZON, afresh=afresh, routes=routes)
        local.passes.record()

    with _stop_signals() as stopped:
        local.adopt_orphans()
        make_pass(afresh=True)
        link = new_login(store, url, directory.require(local.kernel, OWNER))
        reporter.say(f"Console: {link.url} (it works once; `wakeful login` makes another)")
        hooks.fire(local.kernel, "gateway.start", {"where": "dev"})
        with (
            working(local) as await_quiet,
            _answering(local.kernel, listener),
            polling(local.kernel, reporter.say) as start_polling,
        ):
            complaint = None
            while not stopped():
                time.sleep(PASS_SECONDS)
                try:
                    reporter.report(store)
                    make_pass()
                    start_polling()
                    complaint = None
                except Exception as error:
                    if complaint != (complaint := str(error)):  # once, not twice a second
                        explained = isinstance(error, Refused | DiskTrouble)
                        logger.error("A scheduler pass failed: %s", error, exc_info=not explained)
            if hooks.fire(local.kernel, "gateway.shutdown", {"where": "dev"}):
                await_quiet(SHUTDOWN_HOOK_SECONDS)
    reporter.report(store)
    reporter.say("Stopped.")


@contextmanager
def _answering(kernel: Kernel, listener: socket.socket) -> Iterator[None]:
    admin, port = Admin(kernel, url_of(listener)), listener.getsockname()[1]
    # Any site can point a name of its own at 127.0.0.1. Webhooks are signed, and may come through any tunnel.
    hosts = {f"{HOST}:{port}", f"localhost:{port}", urlsplit(kernel.base_url or url_of(listener)).netloc.lower()}
    hosts |= {re.sub(":(80|443)$", "", host) for host in hosts}  # a browser leaves a default port out
    wrong_host = Forbidden(f"The console answers at {url_of(listener)}. For another address, set WAKEFUL_URL to it.")

    def function(event: Message) -> Message:
        if event["rawPath"] == "/":  # the first address that `dev` prints
            return {"statusCode": 303, "headers": {"location": console.PREFIX}}
        if console.is_for_console(event["rawPath"]):
            return admin.serve(event) if event["headers"].get("host", "").lower() in hosts else explain(wrong_host)
        for_admin = event["rawPath"].startswith(("/v1/", "/mcp", "/approvals/"))
        return admin.serve(event) if for_admin else ingress.serve(kernel, event)

    with ThreadPoolExecutor(REQUEST_THREADS) as threads:
        config = uvicorn.Config(
            Gateway(function, threads),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    received: list[int] = []  # not an Event, whose lock a signal handler must not take
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda number, frame: received.append(number)) for number in numbers]
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
