"""The console's door: signing in and out, the checks on each request, and the way to its page, action or asset."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from secrets import token_hex
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo

from wakeful.client import ApiClient, Declined
from wakeful.control.address import HOST
from wakeful.control.api.http import AdminRequest, Reply, explain, headers_of, reply, request_of, respond
from wakeful.control.api.routing import Access, Api
from wakeful.control.console import app_frames, forms, navigation, sessions
from wakeful.control.console.display import Display
from wakeful.control.console.submissions import Submissions
from wakeful.control.console.viewing import IDEMPOTENT, Done, Shown, inbox
from wakeful.control.console.views import gathered
from wakeful.control.pages.rendering import TEMPLATES, page
from wakeful.kernel.engine.kernel import Kernel
from wakeful.routes import Route, name_in, with_query
from wakeful.substrate.identity import logins
from wakeful.substrate.identity.permissions import PROJECT
from wakeful.substrate.identity.tokens import hash_of

T = TypeVar("T")
Answer = Callable[[AdminRequest, Access], Reply]

PREFIX = "/console"
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",  # under no-referrer, a browser's forms would say `Origin: null`
    "cross-origin-opener-policy": "same-origin",
}
# These hold nothing private, and their addresses change when they do.
_ASSETS = {
    "/assets/console.css": ("text/css", ("style.css", "console/assets/console.css", "console/assets/pages/*.css")),
    "/assets/console.js": ("text/javascript", ("console/assets/console.js", "console/assets/pages/*.js")),
    "/assets/icon.svg": ("image/svg+xml", ("console/assets/icon.svg",)),
}
FORGED = "That form did not come from this console, or is from an earlier sign-in. Nothing was done. Try it again."


def is_for_console(path: str) -> bool:
    return path == PREFIX or path.startswith(PREFIX + "/")


def serve(kernel: Kernel, base_url: str | None, answer: Answer, event: Mapping[str, Any]) -> Reply:
    visit = _Visit(kernel, base_url or "", answer, event)
    try:
        return visit.reply()
    except Exception as error:
        failure = _declined(error)
        return visit.door(failure.status, "trouble", message=str(failure))


class _Visit:
    """One request."""

    def __init__(self, kernel: Kernel, base_url: str, answer: Answer, event: Mapping[str, Any]) -> None:
        self._kernel, self._answer, self._event = kernel, answer, event
        self._headers = headers_of(event)
        self._root = urlsplit(base_url).path + PREFIX  # a gateway may serve us under a path
        self._secure = any(url.startswith("https:") for url in (base_url, self._headers.get("origin", "")))
        self._deployed = urlsplit(base_url).hostname != HOST
        self._secret = sessions.secret_in(event)
        self._submissions = Submissions(kernel.store, self._secret)

    def reply(self) -> Reply:
        request = request_of({**self._event, "body": ""})  # a form's may hold files, and is read after sign-in
        path, posted = request.path.removeprefix(PREFIX).rstrip("/"), request.method == "POST"
        if request.method not in ("GET", "HEAD", "POST"):
            refusal = self.door(405, "trouble", message="The console takes GET and POST.")
            refusal["headers"]["allow"] = "GET, HEAD, POST"
            return refusal
        if posted and sessions.is_from_elsewhere(self._headers, self._kernel.base_url):
            raise Declined(403, FORGED)
        if not posted and (asset := _asset(path)):
            return asset
        if link := re.fullmatch("/login/(.*)", path):
            return self._sign_in(link[1], dict(parse_qsl(request_of(self._event).body)) if posted else None)
        if not posted and (framed := app_frames.PATH.fullmatch(path)):
            return self._app_file(*framed.groups())
        access = sessions.access_of(self._kernel, "session", self._secret)
        if access is None:
            return self.door(401, "signed_out")
        if posted:
            return self._act(access, path, forms.fields_of(self._event))
        return self._show(access, path, dict(parse_qsl(request.query)))

    def door(self, status: int, state: str, **values: object) -> Reply:
        """A page for someone who may not be signed in."""
        return self._page(status, "door", state=state, **values)

    def _sign_in(self, secret: str, form: dict[str, str] | None) -> Reply:
        """Only a POST uses the link up, since chat apps and mail scanners fetch whatever they see."""
        access = sessions.access_of(self._kernel, "link", secret)
        if access and form is None:
            return self.door(200, "link", agent=access.agent.name, key=token_hex())
        if form is None:
            return self.door(410, "spent")
        # Only the browser that was given this key can be handed the session again, after a double click.
        store, redeem = self._kernel.store, partial(logins.redeem, secret=secret, replacing=self._secret)
        submissions = Submissions(store, f"{secret} {form.get('key')}")
        id = submissions.id_of("/login", form)
        if not (access or submissions.is_fresh(id)):
            return self.door(410, "spent")
        session = submissions.once(id, lambda: Done(secret=store.transact(redeem))).secret
        return self._home_with(session) if session else self.door(410, "spent")

    def _app_file(self, folder: str, app: str, login_id: str, signature: str, name: str) -> Reply:
        app = name_in(app)
        access = sessions.access_by(self._kernel, app_frames.session_of(self._kernel.store, app, login_id, signature))
        hosts = sorted(sessions.our_hosts(self._headers, self._kernel.base_url))
        try:
            if access is None:
                raise Declined(401, "You are signed out. Sign in, and open the app again.")
            return app_frames.file(self._client(access), app, unquote(name), [at + self._root + folder for at in hosts])
        except Declined as declined:
            return app_frames.refusal(declined)

    def _call(self, access: Access, path: str, form: dict[str, str]) -> Reply:
        """For a script, which is answered in JSON."""
        call, names = _route(gathered("CALLS"), path)
        try:
            return reply(200, call(self._client(access), form, *names))
        except Declined as error:
            return reply(error.status, {"error": {"code": error.code, "message": str(error)}})
        except Exception as error:
            return explain(error)

    def _act(self, access: Access, path: str, form: dict[str, str]) -> Reply:
        if not sessions.is_csrf_token(form.get("csrf", ""), self._secret):
            raise Declined(403, FORGED)
        if path == "/logout":
            self._kernel.store.transact(lambda change: logins.end(change, self._secret))
            return self._home_with("")
        if any(re.fullmatch(pattern, path) for pattern in gathered("CALLS")):
            return self._call(access, path, form)
        back, _, asked = form.get("back", "").partition("?")
        if not re.fullmatch("(/[!-~]*)?", back) or not any(
            re.fullmatch(pattern, back) for pattern in gathered("VIEWS")
        ):
            back = ""
        filters, id = dict(parse_qsl(asked)), self._submissions.id_of(path, form)
        try:
            action, names = _route(gathered("ACTIONS"), path)
            act = partial(action, self._client(access), {**form, "key": f"console-{id}"}, *names)
            done = self._submissions.once(id, act, idempotent=action in IDEMPOTENT)
        except Exception as error:
            # The same page again, with the reason, and with what was typed.
            return self._show(access, back, filters, _declined(error), {**form, "action": path})
        target, _, fragment = (done.path or with_query(back, **filters)).partition("#")
        if done.notice or done.secret:
            target += f"{'&' if '?' in target else '?'}done={id}"
        return self._redirect(target + (fragment and f"#{fragment}"))

    def _show(
        self,
        access: Access,
        path: str,
        query: dict[str, str],
        problem: Declined | None = None,
        draft: Mapping[str, str] | None = None,
    ) -> Reply:
        api, done = self._client(access), self._submissions.recent(query.pop("done", ""))
        try:
            view, names = _route(gathered("VIEWS"), path)
            shown: Shown | Reply = view(api, query, *names)
        except Declined as error:
            problem = problem or error
            shown = Shown("problem", {"status": problem.status})
        if not isinstance(shown, Shown):
            return shown  # a download, with the API's own headers
        zone = ZoneInfo(self._kernel.catalog.settings.timezone)
        routes = Api(self._kernel, None)
        may = cache(lambda route, *names: routes.allows(access, Route[route], *names))
        return self._page(
            problem.status if problem else 200,
            shown.template,
            me=access.agent.name,
            read_only=bool(access.beyond_token("wx")),
            may=may,
            has=lambda right, scope: not access.lacks(right, scope),  # where a route's scope is not in its path
            login_id=hash_of(self._secret)[:12],
            owner=not access.lacks("w", PROJECT),  # for advice that only those who run the project can follow
            sections=navigation.offered(may),
            csrf=sessions.csrf_token(self._secret),
            ticket=partial(app_frames.ticket, self._secret),
            here=with_query(path, **query),
            path=path,
            query=query,
            done=done,
            problem=str(problem or ""),
            draft=draft or {},
            show=Display(self._root, self._kernel.store.clock.now(), zone, deployed=self._deployed),
            pending=inbox(api),
            **shown.values,
        )

    def _client(self, access: Access) -> ApiClient:
        """Pages and forms have no other way to the store, so no rule is written twice."""
        return ApiClient(
            lambda method, path, body: self._answer(AdminRequest.of(method, path, body, "The form"), access)
        )

    def _page(self, status: int, template: str, /, **values: object) -> Reply:
        reply = page(status, f"console/{template}.html", root=self._root, version=_assets_version(), **values)
        reply["headers"] |= HEADERS
        return reply

    def _home_with(self, session: str) -> Reply:
        return {**self._redirect(""), "cookies": [sessions.cookie(session, self._root, secure=self._secure)]}

    def _redirect(self, path: str) -> Reply:
        return respond(303, {"location": self._root + path})


def _route(routes: Mapping[str, Callable[..., T]], path: str) -> tuple[Callable[..., T], list[str]]:
    for pattern, function in routes.items():
        if match := re.fullmatch(pattern, path):
            return function, [name_in(name) for name in match.groups()]
    raise Declined(404, f"The console has nothing at {unquote(path)!r:.140}.")


def _declined(error: Exception) -> Declined:
    if isinstance(error, Declined):
        return error
    reply = explain(error)
    return Declined(reply["statusCode"], json.loads(reply["body"])["error"]["message"])


def _asset(path: str) -> Reply | None:
    if path not in _ASSETS:
        return None
    headers = {"content-type": f"{_ASSETS[path][0]}; charset=utf-8", "cache-control": "max-age=31536000, immutable"}
    return respond(200, headers, _asset_text(path))


@cache
def _assets_version() -> str:
    return hashlib.sha256("".join(map(_asset_text, _ASSETS)).encode()).hexdigest()[:12]


@cache
def _asset_text(path: str) -> str:
    files = (file for pattern in _ASSETS[path][1] for file in sorted(TEMPLATES.glob(pattern)))
    return "".join(file.read_text(encoding="utf-8") for file in files)
