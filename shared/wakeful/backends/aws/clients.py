"""The one place that makes boto3 clients, because botocore's defaults would outwait a Lambda and vary by release."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.loaders import JSONFileLoader, Loader

from wakeful.backends.table import Unavailable

ATTEMPTS = 3
CONNECT_SECONDS = 2
READ_SECONDS = 5
IDLE_SECONDS = 30  # after which a connection is not used again
IDLE_SECONDS_WITHOUT_RETRIES = 1
AT_ONCE = 10  # as many connections as a client keeps

_making = threading.Lock()  # clients are safe to share between threads, but the session that makes them is not


class _Files(JSONFileLoader):
    def load_file(self, file_path: str) -> Any:
        """Into plain dicts, which takes half as long as botocore's ordered ones."""
        plain = Path(f"{file_path}.json")
        return json.loads(plain.read_bytes()) if plain.is_file() else super().load_file(file_path)


class _Loader(Loader):
    def list_available_services(self, type_name: str) -> Any:
        """Or botocore looks into some 400 folders before its first client, to see whether the service exists."""
        return _Everything()


class _Everything:
    def __contains__(self, service: str) -> bool:
        return True


def quick_session() -> botocore.session.Session:
    """For a function, whose cold start someone waits for."""
    session = botocore.session.get_session()
    session.register_component("data_loader", _Loader(file_loader=_Files()))
    return session


def client(
    service: str,
    *,
    region: str | None = None,
    read_timeout: float = READ_SECONDS,
    retries: bool = True,
    session: botocore.session.Session | None = None,
) -> Any:
    """Pass `retries=False` for a call that must not be made twice, such as invoking a function."""
    # DynamoTable does its own retrying, since it must know which of its writes may have been applied.
    attempts = ATTEMPTS if retries and service != "dynamodb" else 1
    config = Config(
        region_name=region,
        retries={"mode": "standard", "total_max_attempts": attempts},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=read_timeout,
        tcp_keepalive=True,
        signature_version="s3v4" if service == "s3" else None,
        # "auto" signs links for S3's global host, not the bucket's region; but an emulator has no host for each bucket.
        s3={"addressing_style": "auto" if os.environ.get("AWS_ENDPOINT_URL") else "virtual"},
    )
    make = session.create_client if session else _in_default_session()
    with _making:
        made = make(service, config=config)
    _drop_idle_connections(made, IDLE_SECONDS if retries else IDLE_SECONDS_WITHOUT_RETRIES)
    return made


def _in_default_session() -> Callable[..., Any]:
    import boto3  # slow to load, and ingress has a session of its own

    return boto3.client


def _drop_idle_connections(made: Any, seconds: float) -> None:
    """Lambda purges a frozen function's connections without a word, and a request that is sent on one is in doubt."""
    last_used = time.time()  # the monotonic clock may stand still while the function is frozen

    def before_send(**_: Any) -> None:
        nonlocal last_used
        if abs(time.time() - last_used) > seconds:
            made.close()  # only the idle connections; it opens new ones as it needs them
        last_used = time.time()

    made.meta.events.register("before-send", before_send)


def overlap(work: Callable[[Any], Any], subjects: Iterable[Any]) -> list[Any]:
    """For work that mostly waits for AWS, since Lambda bills the waiting. None of it goes on after this ends."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(work, subjects))


@contextmanager
def or_unavailable(subject: str) -> Iterator[None]:
    """Keep botocore's errors within the backends."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(f"{subject}: {error}") from error
