import pytest

from wakeful.catalog.reading.schemas import check_schema, violation
from wakeful.errors import Refused

COUNTS = {"properties": {"counts": {"items": {"$ref": "#/$defs/count"}}}, "$defs": {"count": {"type": "integer"}}}


def test_a_value_that_fits_has_no_violation():
    assert violation(check_schema(COUNTS), {"counts": [1, 10**30]}) is None


def test_a_violation_has_its_path_and_a_short_value():
    message = violation(COUNTS, {"counts": [1, "x" * 10_000]})
    assert message == f"$.counts[1]: '{'x' * 78}… is not of type 'integer'"


def test_a_reference_is_never_fetched(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    schema = {"$ref": (tmp_path / "any.json").as_uri()}
    assert "not a part of it" in violation(schema, 1)
    with pytest.raises(Refused, match="nothing is fetched"):
        check_schema(schema)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "int"},
        {"pattern": "("},
        {"$schema": []},
        {"$schema": "//["},
        {"items": {"$ref": "#/$defs/absent"}},
        {"title": "x", "$ref": "#/title"},
        {"minimum": 1, "$ref": "#/minimum/x"},
        {"$id": "//[", "items": {"$id": "a"}},
        {"pattern": "a{99999999999999999999}"},
    ],
)
def test_a_bad_schema_is_refused(schema):
    with pytest.raises(Refused):
        check_schema(schema)


def test_a_schema_that_never_ends_is_a_violation():
    assert "refers to itself" in violation({"$ref": "#"}, 1)


def test_all_faults_are_named_up_to_a_limit():
    assert violation(COUNTS, {"counts": ["a", 1, "b"]}).count("is not of type") == 2
    many = violation(COUNTS, {"counts": ["a"] * 100_000})
    assert many.count("is not of type") == 20 and many.endswith("and more")


def test_the_faults_within_an_optional_object_are_all_named():
    place = {"type": "object", "properties": {"lat": {"type": "number"}}, "required": ["lon"]}
    message = violation({"anyOf": [place, {"type": "null"}]}, {"lat": "north"})
    assert "$.lat" in message and "'lon' is a required" in message


@pytest.mark.parametrize("python_first", [True, False])
@pytest.mark.parametrize(
    ("pattern", "fits", "misfits"),
    [
        (r"^\p{L}+$", "Zoë", "Z0e"),
        (r"^(?<year>\d{4})-\k<year>$", "2026-2026", "2026-2027"),
        (r"^\u{1F600}$", "😀", "u"),
        (r"^[^]$", "\n", "ab"),
        (r"(?<=a+)b", "aab", "b"),
        (r"^(?<id>[\w-.]+)\:$", "a-b.c:", "a b:"),
        (r"\A(?P<word>[a-z]+)\Z", "word", "Word"),
        (r"^\P{L}$", "\ud800", "a"),
    ],
)
def test_a_pattern_of_either_dialect_judges_texts_and_keys(pattern, fits, misfits, python_first):
    text = {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": pattern, "items": {"$ref": "#"}}
    keys = {"patternProperties": {pattern: {"type": "integer"}}}
    for schema, good, bad in (
        (text, [fits], [misfits]),
        (keys, {fits: 1, misfits: ""}, {fits: ""}),
        ({**keys, "additionalProperties": False}, {fits: 1}, {misfits: 1}),
        ({"allOf": [keys], "unevaluatedProperties": False}, {fits: 1}, {misfits: 1}),
    ):
        assert violation(check_schema(schema), good, python_first=python_first) is None
        assert violation(schema, bad, python_first=python_first)


def test_where_the_dialects_differ_a_project_keeps_pythons():
    assert violation({"pattern": r"^\w+$"}, "Zoë") is None
    assert violation({"pattern": r"^\w+$"}, "Zoë", python_first=False)


def test_a_part_that_only_a_reference_leads_to_is_checked():
    with pytest.raises(Refused, match="not a JSON Schema"):
        check_schema({"$ref": "#/components/a", "components": {"a": {"type": "int"}}})


@pytest.mark.parametrize("written", ["int", ["int", "null"]])
def test_an_unknown_type_is_answered_with_the_known_ones(written):
    with pytest.raises(Refused, match=r"'int' is not one of .*'integer'"):
        check_schema({"properties": {"count": {"type": written}}})
