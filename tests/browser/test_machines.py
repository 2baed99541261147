from playwright.sync_api import expect

from tests.support.checkouts import real_machines
from tests.support.git_host import git_host  # noqa: F401
from tests.support.machines import needs_jail

MENDS = """
    def handler(ctx):
        ctx.tool("machine_write", {"machine": "site", "path": "NEWS.md", "text": "Mended <b>all</b>\\n"})
        ctx.tool("repo_push", {"machine": "site", "branch": "fix", "message": "Tell the news"})
"""


@needs_jail
def test_a_machine_shows_its_diff_and_is_released(site, git_host):  # noqa: F811
    world = site.world
    expect(site.open("/machines").locator(".empty")).to_contain_text("No machines")
    world.write("wakeful.json", {"machines": {"site": {"repo": {"url": git_host.url, "secret": "github-token"}}}})
    world.automation("a/b", MENDS, requires={"tools": ["machine_*", "repo_*"]})
    with real_machines(world) as provider:
        page = site.open(f"/runs/{site.do(world.run, 'a/b')['id']}")
        page.get_by_role("link", name="State and changes").click()
        expect(page.locator("details[open] [data-mark='+']")).to_have_text("+Mended <b>all</b>")
        site.open("/machines")
        site.press("Release")
        site.press("Release it")
        site.work()
        assert provider.list() == []
        expect(site.open("/machines").locator(".rows .badge")).to_have_text("saved")
