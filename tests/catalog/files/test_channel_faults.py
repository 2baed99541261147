import pytest

from wakeful.catalog.files.settings import Settings
from wakeful.catalog.reading.documents import Document
from wakeful.catalog.reading.validation import validate


def faults(**channels):
    return list(map(str, validate(Settings, Document("wakeful.json", {"channels": channels}, {(): 1}))[1]))


@pytest.mark.parametrize(
    ("channel", "words"),
    [
        ({"Kind": "slack", "secret": "url"}, 'Rename "Kind" to "kind".'),
        ({"type": "slack", "secret": "url"}, 'Rename "type" to "kind".'),
        ({"secret": "url"}, 'Add one, as "kind": "ntfy".'),
        ({"kind": "ntfy", "secert": "url"}, "Did you mean 'secret'?"),
        ({"kind": "webhook", "URL": "https://example.com/in", "secret": "key"}, "Did you mean 'url'?"),
        ({"kind": "ntfy"}, "wakeful secrets set NAME"),
    ],
)
def test_one_slip_is_one_fault_with_its_remedy(channel, words):
    [fault] = faults(phone=channel)
    assert words in fault


def test_a_misspelt_field_hides_no_other_missing_one():
    found = faults(crm={"kind": "webhook", "secert": "key"}, phone={"kind": "ntfy"})
    assert [each.split(": ")[1] for each in found] == [
        "channels.crm.url",
        "channels.crm.secert",
        "channels.phone.secret",
    ]
