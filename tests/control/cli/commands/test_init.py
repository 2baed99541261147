import json
import os
import subprocess
import tomllib

import jsonschema
import pytest
import yaml

from wakeful.control.project.template import carried, check_edition
from wakeful.errors import Refused


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stack_of(project):
    return tomllib.loads((project / "samconfig.toml").read_text())["default"]["global"]["parameters"]["stack_name"]


def test_a_new_project_is_served_from_inside_with_no_flags(cli, monkeypatch):
    cli("init", cli.project)
    cli.environment = {}
    monkeypatch.chdir(cli.project)

    assert cli.json("validate")["warnings"] == []
    with cli.dev() as dev:
        dev.said("demo/inbox")
    assert (cli.project / ".wakeful").is_dir()
    assert ".wakeful/" in (cli.project / ".gitignore").read_text().splitlines()


def test_the_next_step_changes_folder_only_if_it_must(cli, monkeypatch):
    monkeypatch.chdir(cli.project)
    for here in (".", cli.project, "../project"):
        assert cli("init", here).out.endswith("Next: wakeful dev\n")
    assert cli("init", "../my bots").out.endswith("Next: cd '../my bots' && wakeful dev\n")


def test_git_ignores_the_secrets_of_a_project_that_init_did_not_make(cli, monkeypatch):
    cli.automation("a/b")
    cli.environment = {}
    monkeypatch.chdir(cli.project)
    cli("run", "a/b")
    subprocess.run(["git", "init", "--quiet"], check=True)

    assert subprocess.run(["git", "check-ignore", "--quiet", ".wakeful/secrets.json"]).returncode == 0


def test_only_what_a_kept_gitignore_lacks_is_asked_for(cli):
    cli("init", cli.project)
    assert ".gitignore" not in cli("init", cli.project).err

    (cli.project / ".gitignore").write_text(".wakeful\n")
    assert "Add .aws-sam/ to .gitignore" in cli("init", cli.project).err


@pytest.mark.parametrize("name", ["wakeful.json", "apps/demo/automations/inbox/automation.json"])
def test_each_file_names_a_schema_that_it_fits(cli, name):
    cli("init", cli.project)
    file = cli.project / name
    document = json.loads(file.read_text())

    jsonschema.validate(document, json.loads((file.parent / document["$schema"]).read_text()))


def test_the_template_holds_the_entry_points_and_no_path_to_our_source(cli):
    cli("init", cli.project)
    template = yaml.load((cli.project / "template.yaml").read_text(), yaml.BaseLoader)
    properties = {name: each.get("Properties", {}) for name, each in template["Resources"].items()}
    inline = {name: each["InlineCode"] for name, each in properties.items() if "InlineCode" in each}

    ours = {f"{app.parent.name.title()}Function": app.read_text() for app in carried("functions").glob("*/app.py")}
    ours["MachineFunction"] = ours.pop("MachinesFunction")
    assert inline == ours
    assert template["Globals"]["Function"]["Handler"] == "index.handler"
    assert {each["ContentUri"] for each in properties.values() if "ContentUri" in each} == {".", "infra"}


def test_nothing_is_overwritten_and_a_removed_starter_stays_removed(cli):
    cli("init", cli.project)
    (cli.project / "tests/test_inbox.py").unlink()
    (cli.project / "infra/Makefile").unlink()
    for path in contents(cli.project):
        path.write_text("mine")
    before = contents(cli.project)

    assert cli.json("init", cli.project)["written"] == ["infra/Makefile"]
    assert before.items() < contents(cli.project).items()


@pytest.mark.parametrize(
    ("folder", "stack"),
    [("My Robots!", "wakeful-my-robots"), ("日本", "wakeful"), ("wakeful_2", "wakeful-2"), ("a" * 31 + " b", None)],
)
def test_the_stack_is_named_after_the_folder(cli, folder, stack):
    cli("init", cli.folder / folder)

    assert stack_of(cli.folder / folder) == (stack or "wakeful-" + "a" * 31)


def test_the_stack_can_be_given_a_name_that_aws_accepts(cli):
    assert "cannot be called" in cli("init", cli.project, "--stack", 'a"b', status=1).err
    cli("init", cli.project, "--stack", "Prod")

    assert stack_of(cli.project) == "Prod"


@pytest.mark.parametrize("folder", [os.devnull, "x" * 300])
def test_a_folder_that_cannot_be_made_is_a_plain_error(cli, folder):
    assert "cannot be made" in cli("init", cli.folder / folder, status=1).err


def test_an_edited_template_builds_and_an_outdated_one_says_how_to_upgrade(cli):
    cli("init", cli.project)
    template = cli.project / "template.yaml"
    template.write_text(template.read_text().replace("MemorySize: 1024", "MemorySize: 2048"))
    check_edition(cli.project)

    template.write_text(template.read_text().replace("# Edition: ", "# Edition: 0"))
    with pytest.raises(Refused, match=r"run `wakeful init \.`"):
        check_edition(cli.project)

    template.unlink()
    cli("init", cli.project)
    check_edition(cli.project)
