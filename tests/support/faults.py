"""Backends that fail on cue, in the ways that the real ones do."""

import threading
from typing import NamedTuple

from wakeful.backends.table import Delete, Entry, Expect, Key, Unavailable


class Crash(BaseException):
    """The process has died. No `except Exception` can catch that, and no clean-up can reach the table."""


class Count(NamedTuple):
    """A call of `count`, among a table's `writes`."""

    key: Key
    limit: int


class FaultyTable:
    """Each fault strikes once, at the n-th commit from now: `fail(2)` lets one commit by.

    `writes` has an element for each write request, successful or not: a commit's list of writes, or a `Count`.
    `reads` has one for each read request: the method's name and its arguments.
    """

    def __init__(self, inner):
        self.inner = inner
        self.writes = []
        self.reads = []
        self.crashed = False
        self._lock = threading.RLock()
        self.applied = 0  # successful commits
        self._tried = 0
        self._instead = {}  # by the number of commits tried
        self._after = {}  # by the number of commits applied
        self._hooks = []
        self._indexed = None  # while indexes lag: each item written since, as they last saw it

    def crash_after(self, n=1):
        """The n-th successful commit is applied; then it and every later call raise Crash, until `revive`."""
        self._after[self.applied + n] = "crash"

    def lose_response(self, n=1):
        """The n-th successful commit is applied, and raises Unavailable."""
        self._after[self.applied + n] = "lose"

    def fail(self, n=1):
        """The n-th commit is not applied, and raises Unavailable."""
        self._instead[self._tried + n] = "fail"

    def conflict(self, n=1):
        """The n-th commit is not applied, and returns False."""
        self._instead[self._tried + n] = "conflict"

    def revive(self):
        """Start afresh: end a crash, and drop the faults that have not struck yet."""
        self.crashed = False
        self._instead.clear()
        self._after.clear()

    def before_commit(self, rival):
        """Call `rival()` once, just before the next commit. It may use this table."""
        self._hooks.append(rival)

    def lag_indexes(self):
        """Until `catch_up`, indexes show nothing that is committed through this wrapper."""
        if self._indexed is None:
            self._indexed = {}

    def catch_up(self):
        self._indexed = None

    def get(self, key):
        return self._read("get", key)

    def get_many(self, keys):
        return self._read("get_many", keys)

    def query(self, within, after=None):
        return self._read("query", within, after)

    def query_index(self, index, within, after=None):
        with self._lock:
            entries = self._read("query_index", index, within, after)
            return entries if self._indexed is None else self._lagging(index, within, after)

    def commit(self, writes):
        with self._lock:
            self._check_alive()
            hooks, self._hooks = self._hooks, []
        for rival in hooks:
            rival()
        with self._lock:
            self._check_alive()
            self.writes.append(list(writes))
            self._tried += 1
            fault = self._instead.pop(self._tried, None)
            if fault == "fail":
                raise Unavailable("injected: the commit was not applied")
            if fault == "conflict" or not self._apply(writes):
                return False
            self.applied += 1
            fault = self._after.pop(self.applied, None)
            if fault == "lose":
                raise Unavailable("injected: the commit was applied, and its response lost")
            self.crashed = fault == "crash"
            self._check_alive()
            return True

    def discard(self, keys):
        self._check_alive()
        self.writes.append([Delete(key, Expect.ANYTHING) for key in keys])
        self.inner.discard(keys)

    def count(self, key, limit, expires_at):
        self._check_alive()
        self.writes.append(Count(key, limit))
        return self.inner.count(key, limit, expires_at)

    def _read(self, method, *arguments):
        self._check_alive()
        self.reads.append((method, *arguments))
        return getattr(self.inner, method)(*arguments)

    def _apply(self, writes):
        if self._indexed is not None:
            for write in writes:
                self._indexed.setdefault(write.key, self.inner.get(write.key))
        return self.inner.commit(writes)

    def _lagging(self, index, within, after):
        current = self.inner.query_index(index, within._replace(limit=1_000_000))
        entries = [entry for entry in current if entry.key not in self._indexed]
        for item in filter(None, self._indexed.values()):
            listed = item.index_keys().get(index)
            if listed and _covers(within, listed):
                entries.append(Entry(listed.sort, item.key))
        if after:
            entries = [entry for entry in entries if (entry < after if within.descending else entry > after)]
        return sorted(entries, reverse=within.descending)[: within.limit]

    def _check_alive(self):
        if self.crashed:
            raise Crash


class FaultyWakeups:
    """`sent` has every wake-up that was offered, whatever became of it."""

    def __init__(self, inner):
        self.inner = inner
        self.sent = []
        self.losing = False  # reports success and delivers nothing
        self.repeating = False  # sends each twice
        self.down = False  # reports failure

    def send(self, wakeups):
        self.sent.extend(wakeups)
        if self.down or self.losing:
            return not self.down
        return self.inner.send([*wakeups, *wakeups] if self.repeating else wakeups)

    def backlog(self, queue):
        return 0 if self.down else self.inner.backlog(queue)


def _covers(within, key):
    high = key.sort if within.high is None else within.high
    return key.partition == within.partition and (within.low or "") <= key.sort <= high
