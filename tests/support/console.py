"""Projects that give the console something to show, and a browser on a world's console."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import product
from pathlib import Path

from tests.support.models import says
from tests.support.world import http_event
from wakeful.clock import new_id
from wakeful.control.api.admin import Admin
from wakeful.kernel.runs.records import Run

ORDER = """
    def handler(ctx, log, input):
        log.info("Order received", order=input)
        total = ctx.step("price", lambda: {"cents": 4200})
        ctx.invoke("shop/stock", input)
        ctx.artifacts.put("receipt.txt", "Thank you.")
        return {"summary": "Order 1042 is confirmed", "output": total}
"""
REFUND = """
    def handler(ctx, input):
        ctx.tool("http_request", {"connection": "payments", "method": "POST", "path": "/refunds", "json": input})
"""


def call(world, method, path, body=None):
    """The admin API, as the owner."""
    reply = Admin(world.kernel, None).direct(method, f"/v1/{path}", body)
    assert reply["statusCode"] < 300, reply["body"]
    return json.loads(reply["body"])


def seed(world, model=None):
    """A small shop, and an assistant if there is a model. Returns a run's id for each state.

    The connection's address is a closed port on loopback, so an approved refund reaches nobody.
    """
    world.write("wakeful.json", {"connections": {"payments": {"baseUrl": "http://127.0.0.1:9/v1"}}})
    for handle, source, manifest in [
        ("shop/order", ORDER, {"description": "Prices an order and reserves its stock."}),
        ("shop/stock", "def handler(): return {'summary': '3 left'}", {}),
        ("shop/refund", REFUND, {"requires": {"tools": ["http_request"]}}),
        ("shop/ship", "def handler(ctx): return {'output': ctx.approve('Ship order 1042 today?')}", {}),
        ("shop/label", "def handler(ctx): return {'output': ctx.ask('Which carrier?')}", {}),
        ("shop/sync", "def handler(): raise ValueError('The warehouse answered 502')", {}),
        ("shop/report", "def handler(): pass", {"triggers": [{"kind": "cron", "expr": "0 8 * * *"}]}),
        ("shop/hook", "def handler(): pass", {"triggers": [{"kind": "webhook", "secret": "shop-hook"}]}),
    ]:
        world.automation(handle, source, **manifest)
    if model:
        world.write("agents/helper/agent.json", {"instructions": "Help.", "tools": ["get_time"]})
        model.install(world)
        model.script(says("Two orders are **waiting** 👩‍💻"))
        call(world, "POST", "conversations/agent:helper/messages", {"text": "What is waiting?"})
    runs = {"succeeded": "order", "failed": "sync", "call": "refund", "question": "ship", "ask": "label"}
    return {state: world.run(f"shop/{name}", {"order": 1042})["id"] for state, name in runs.items()}


def many_runs(world, count=10_000, *, handle="bulk/job", failing_every=0, over=timedelta(hours=6)):
    """Copies of two real runs, which end as the clock is moved on by `over`. They have no nodes or firings."""
    world.automation(handle, "def handler(input): assert input, 'It failed'")
    good = world.store.get(Run, Run.key_of(world.run(handle, True)["id"]))
    bad = failing_every and world.store.get(Run, Run.key_of(world.run(handle, False)["id"]))

    def copy(change, numbers):
        for number in numbers:
            world.clock.sleep(over.total_seconds() / count)
            now, like = world.clock.now(), bad if failing_every and number % failing_every == 0 else good
            times = dict.fromkeys(("created_at", "started_at", "ended_at"), now)
            change.put(like.model_copy(update={"id": new_id(now), "stored": None, "due_at": None, **times}))

    for first in range(0, count, 100):
        world.store.transact(lambda change, first=first: copy(change, range(first, min(first + 100, count))))


def token_for(world, permissions=None, scope="admin", name="guest"):
    """Of a new person with these permissions, or else of the owner."""
    if permissions is not None:
        call(world, "POST", "agents", {"name": name})
        for where, rights in permissions.items():
            call(world, "PUT", "permissions", {"agent": name, "scope": where, "rights": rights})
    whose = {} if permissions is None else {"agent": name}
    return call(world, "POST", "tokens", {"name": name, "scope": scope, **whose})["token"]


class Site:
    """Nothing runs by itself: `work` does what is due."""

    def __init__(self, world, page, url):
        self.world, self.page, self.url = world, page, url

    def do(self, function, *arguments, **options):
        """In another thread, since a model call needs an event loop and Playwright holds this thread's."""
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *arguments, **options).result()

    def seed(self, model=None):
        return self.do(seed, self.world, model)

    def work(self, after=0):
        self.do(self.world.advance, after)

    def api(self, method, path, body=None):
        return self.do(call, self.world, method, path, body)

    def sign_in(self, permissions=None, scope=None):
        admin = Admin(self.world.kernel, self.url)
        if permissions is None and scope is None:
            reply = admin.direct("POST", "/v1/logins")
        else:
            token = token_for(self.world, permissions, scope or "admin")
            reply = admin.serve(http_event("POST", "/v1/logins", {"authorization": f"Bearer {token}"}))
        self.page.context.request.post(json.loads(reply["body"])["url"], max_redirects=0)

    def open(self, path=""):
        self.page.goto(f"{self.url}/console{path}")
        return self.page

    def press(self, name, within=None, meanwhile=lambda: None):
        """As the worst double click: the form is sent and answered, unseen, and then it is sent again."""
        button = (within or self.page).get_by_role("button", name=name, exact=True)
        if button.evaluate("button => button.type == 'submit' && button.form?.getAttribute('method') == 'post'"):
            button.evaluate(_SEND_UNSEEN)
            meanwhile()
            self.page.evaluate("() => document.documentElement.setAttribute('data-pressed', '')")
            with self.page.expect_response(lambda response: response.request.method == "POST") as answer:
                button.dblclick()
            if answer.value.request.is_navigation_request():  # the answer comes before the page that it leads to
                self.page.locator("html[data-pressed]").wait_for(state="detached")
            self.page.wait_for_load_state()
        else:
            button.dblclick()

    def shots(self, path, folder):
        """For looking at: desktop and phone, light and dark."""
        for width, scheme in product((1280, 390), ("light", "dark")):
            self.page.set_viewport_size({"width": width, "height": 800})
            self.page.emulate_media(color_scheme=scheme)
            name = re.sub(r"\W+", "-", path).strip("-") or "overview"
            self.open(path).screenshot(path=Path(folder) / f"{name}-{width}-{scheme}.png", full_page=True)


# Updates wait for the click, or one would show the first send's result, and take the button away.
_SEND_UNSEEN = """async button => {
    const fetch = window.fetch, clicked = new Promise(go => button.form.addEventListener("submit", go));
    while (typeof polling != "undefined" && polling) await new Promise(go => setTimeout(go, 10));
    window.fetch = (...given) => clicked.then(() => fetch(...given));
    const fields = new FormData(button.form, button), withFiles = button.form.enctype == "multipart/form-data";
    const lines = [...fields].map(([name, value]) => [name, withFiles ? value : value.replace(/\\r?\\n/g, "\\r\\n")]);
    const body = withFiles ? fields : new URLSearchParams(lines);
    const action = button.getAttribute("formaction") ?? button.form.getAttribute("action") ?? "";
    await fetch(action, {method: "POST", body, redirect: "manual"});
}"""
