"""Where a command works: the admin API, in this process or on a stack."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wakeful.backends.table import SHARDS, Range, Unavailable, due_partition
from wakeful.client import PAGE, ApiClient, Declined, Transport
from wakeful.clock import stamp
from wakeful.errors import NotFound, Refused, did_you_mean
from wakeful.names import Handle
from wakeful.routes import Route
from wakeful.values import Json

if TYPE_CHECKING:
    from wakeful.runtime.local import Local


class Target(ApiClient):
    def __init__(self, transport: Transport, where: str) -> None:
        super().__init__(transport)
        self.where = where

    def work(self, run_id: str | None = None) -> None:
        """See that the work which requests have started gets done; also that run's. A stack's own workers do."""

    def take_up(self, handle: str | None) -> None:
        """Work off the runs that are due, as a command that was interrupted leaves them. A stack's own workers do."""

    def expect_run(self) -> None:
        """Get ready to work on a handler. A stack's own workers are."""

    def refresh(self) -> None:
        """Pick up edits to the project, for a caller that lasts longer than a command. A stack has its deploys."""

    def reply(self, route: Route, /, *names: str, **arguments: Json) -> dict[str, Any]:
        try:
            return super().reply(route, *names, **arguments)
        except Declined as error:
            if error.status >= 500:
                raise Unavailable(str(error)) from None
            message = re.sub(r"\bThe (body|query)'s ", "The ", str(error))  # whoever typed a command wrote neither
            raise (NotFound if error.status == 404 else Refused)(message, code=error.code) from None


class LocalTarget(Target):
    """The admin API in this process, over a data folder. The command is its own worker."""

    def __init__(self, local: "Local", data_dir: Path) -> None:
        from wakeful.control.api.admin import Admin

        admin = Admin(local.own_worker, local.kernel.base_url)  # this process serves nothing: it is `dev`'s address
        super().__init__(admin.direct, f"the local data folder {data_dir}")
        self._local = local
        local.refresh_if_edited()

    def work(self, run_id: str | None = None) -> None:
        from wakeful.kernel.runs.records import Run
        from wakeful.runtime.wake import wake

        if run_id:  # its wake-up may have died with another process
            wake(self._local.kernel, Run.key_of(run_id))
        self._local.drain()

    def take_up(self, handle: str | None) -> None:
        from wakeful.kernel.runs.records import Run
        from wakeful.runtime.wake import record_of

        store = self._local.kernel.store
        due = store.entries("due", map(due_partition, range(SHARDS)), Range("", high=stamp(store.clock.now())))
        for run in list(store.listed(Run, (entry for entry in due if record_of(entry.key) is Run), PAGE)):
            if handle in (None, run.handle):
                self.work(run.id)

    def expect_run(self) -> None:
        self._local.kernel.sandboxes.start_spare()

    def refresh(self) -> None:
        self._local.refresh()


def about(target: Target, handle: str, automation: Route, agent: Route) -> tuple[Route, *tuple[str, ...]]:
    """The route for this kind of handle, and its names."""
    return (agent, handle) if Handle(handle).is_agent else (automation, *app_and_id(target, Handle(handle)))


def app_and_id(target: Target, handle: Handle) -> tuple[str, str]:
    if not (handle.is_automation and handle.app and handle.name):
        handles = [each["handle"] for each in target.items(Route.LIST_AUTOMATIONS)]
        meant = next((each for each in handles if Handle(each).name == handle), handle)
        hint = did_you_mean(meant, handles) or " See `wakeful list`."
        raise NotFound(f"There is no automation {handle!r:.140}: a handle is APP/ID, or agent:NAME.{hint}")
    return handle.app, handle.name
