"""A form acts once, however often it is sent. A second send is given the outcome of the first."""

import base64
import hmac
import json
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from cryptography.fernet import Fernet, InvalidToken

from wakeful.backends.table import Key
from wakeful.client import Declined, poll
from wakeful.control.console.viewing import Done, Form
from wakeful.errors import Refused
from wakeful.substrate.identity import logins
from wakeful.substrate.store import Change, Store
from wakeful.substrate.store.records import Record

NOTICE_LIFE = timedelta(seconds=30)
WAIT_SECONDS = 25  # from the first send, for it to end. The gateway gives up after 30
UNSETTLED = (
    "This form was sent before, and what came of it is not known. Reload the page and look before you repeat it."
)


class Submission(Record):
    KEY = Key("token-submission#{id}")  # IAM keeps the other functions from keys that start so

    id: str
    sent_at: datetime | None = None
    done_at: datetime | None = None
    outcome: str = ""  # sealed, since it may hold a new token. Empty if the action failed


class Submissions:
    """Those of one session. The store has only a hash of its secret, and so can read neither forms nor outcomes."""

    def __init__(self, store: Store, secret: str) -> None:
        self._store, self._secret = store, secret.encode()

    def id_of(self, path: str, form: Form) -> str:
        """Each page gives its forms a new `key`. Other words under the same key are another submission."""
        sent = json.dumps([path, form.get("key") or secrets.token_hex(), sorted(form.items())])
        return hmac.new(self._secret, sent.encode(), "sha256").hexdigest()[:32]

    def once(self, id: str, act: Callable[[], Done], *, idempotent: bool = False) -> Done:
        """A refusal leaves no record, so the form may be tried again.

        Any other failure may have had its effect, so only an `idempotent` action is tried again after it.
        """
        store = self._store
        claimed, submission = poll(
            store.clock,
            lambda: store.transact(lambda change: _claim(change, id)),
            lambda seen: seen[0] or not _is_under_way(seen[1], store.clock.now()),
            WAIT_SECONDS,
        )
        if not claimed:
            if done := self._opened(submission):
                return done
            if not idempotent:
                raise Declined(409, UNSETTLED)
        try:
            done = act()
        except Exception as error:
            if claimed and isinstance(error, Refused) and getattr(error, "status", 400) < 500:
                store.transact(lambda change: change.delete(change.get_or(submission)))
            else:
                with suppress(Exception):  # the store may be what failed, and the first error says more
                    store.transact(lambda change: self._settle(change, id, None))
            raise
        store.transact(lambda change: self._settle(change, id, done))
        return done

    def recent(self, id: str) -> Done | None:
        """For the page that follows. A bookmark or a shared link shows no notice."""
        found = self._fresh(id)
        return self._opened(found) if found else None

    def is_fresh(self, id: str) -> bool:
        """Whether it is under way, or has only just ended."""
        return self._fresh(id) is not None

    def _fresh(self, id: str) -> Submission | None:
        found = self._store.get(Submission, Submission.key_of(id)) if re.fullmatch("[0-9a-f]{32}", id) else None
        return None if found and found.done_at and found.done_at + NOTICE_LIFE <= self._store.clock.now() else found

    def _settle(self, change: Change, id: str, done: Done | None) -> None:
        submission = change.put(change.get_or(Submission(id=id)))
        submission.done_at = change.now
        if done is not None:
            submission.outcome = self._cipher().encrypt(json.dumps(done).encode()).decode()

    def _opened(self, submission: Submission) -> Done | None:
        """None while it is under way, if it failed, or if it is another session's."""
        try:
            return Done(*json.loads(self._cipher().decrypt(submission.outcome)))
        except InvalidToken:
            return None

    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(hmac.digest(self._secret, b"submissions", "sha256")))


def _is_under_way(submission: Submission, now: datetime) -> bool:
    """A send whose process died, or which lost the store, never says that it has ended."""
    return not submission.done_at and (now - (submission.sent_at or now)).total_seconds() < WAIT_SECONDS


def _claim(change: Change, id: str) -> tuple[bool, Submission]:
    if earlier := change.get(Submission, Submission.key_of(id)):
        return False, earlier
    return True, change.put(Submission(id=id, sent_at=change.now, expires_at=change.now + logins.LIFE["session"]))
