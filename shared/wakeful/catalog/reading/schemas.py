"""JSON Schema. A `$ref` is never fetched, and jsonschema, which is slow to import, is loaded on first use."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from wakeful.catalog.faults import BadValue, Fault, shown
from wakeful.catalog.reading import patterns
from wakeful.substrate.store.payloads import digest
from wakeful.text import printable, shortened

if TYPE_CHECKING:
    from jsonschema import FormatChecker, ValidationError
    from referencing import Specification

Schema = dict[str, Any] | bool

MAX_NAMED = 20  # faults in one message

KNOWN_SOUND: set[str] = set()  # by `hash_of`: those that an earlier command has checked


class Uncheckable(Exception):
    """The schema cannot say whether this value fits."""


def violation(schema: Schema, value: Any, *, python_first: bool = True) -> str | None:
    """The ways in which `value` does not fit, each with its path; None if it fits.

    Projects have always had their patterns read as Python's, whose `\\w` takes any letter. Others' are ECMAScript's.
    """
    from jsonschema.exceptions import best_match

    try:
        found = errors(schema, value, MAX_NAMED + 1, python_first=python_first)
    except Uncheckable as reason:
        return f"$: {reason}"
    faults = list(dict.fromkeys(_described(best_match([each])) for each in found))
    return "; ".join(faults[:MAX_NAMED] + ["and more"] * (len(faults) > MAX_NAMED)) or None


def errors(
    schema: Schema, value: Any, limit: int, *, python_first: bool = False, formats: "FormatChecker | None" = None
) -> list["ValidationError"]:
    """The first few. Raises `Uncheckable`."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        dialect = _with_own_keywords(_dialect(schema), python_first)
        # Without a registry of our own, jsonschema would fetch the references that it does not know.
        validator = dialect(_prepared(schema, value, python_first), registry=Registry(), format_checker=formats)
        return list(islice(_narrowed(validator.iter_errors(value)), limit))
    except Unresolvable as error:
        raise Uncheckable(f"the schema refers to {shown(error.ref)}, which is not a part of it") from None
    except RecursionError:
        raise Uncheckable("the value is nested too deeply, or the schema refers to itself without end") from None
    except re.error as error:
        raise Uncheckable(f"the schema has a pattern that is no regular expression ({error})") from None
    except (OverflowError, ValueError):
        raise Uncheckable("a number is too large to check") from None


def alternatives(error: "ValidationError") -> list[list["ValidationError"]]:
    """If the value fits no branch of an `anyOf` or a `oneOf`, the errors of each."""
    branches: dict[str | int, list[ValidationError]] = {}
    for each in error.context or ():
        if each.relative_schema_path:  # the branch `false` has none
            branches.setdefault(each.relative_schema_path[0], []).append(each)
    return [list(_narrowed(iter(branch))) for branch in branches.values()]


def hash_of(schema: Schema) -> str:
    return digest(json.dumps(schema))


def check_unless_known(schema: Schema) -> Schema:
    return schema if hash_of(schema) in KNOWN_SOUND else check_schema(schema)


def check_schema(schema: Schema) -> Schema:
    """Refuses a schema that could not judge a value."""
    from jsonschema import FormatChecker, SchemaError
    from referencing.exceptions import Unresolvable

    formats = FormatChecker(())
    formats.checks("regex", re.error)(_is_pattern)
    try:
        dialect = _dialect(schema)
        dialect.check_schema(schema, format_checker=formats)
        for _ in _parts(schema, lambda target: dialect.check_schema(target, format_checker=formats)):
            pass
    except Unresolvable as error:
        rule = f"The reference {shown(error.ref)} leads to no part of this schema, and nothing is fetched."
        raise BadValue("Schema", schema, rule, 'Put the part under "$defs", and refer to "#/$defs/NAME".') from None
    except (SchemaError, ValueError, OverflowError, RecursionError) as error:  # The last three: a bad URL or pattern.
        cause = _described(_most_exact(error)) if isinstance(error, SchemaError) else shortened(str(error), 300)
        raise BadValue("Schema", schema, f"This is not a JSON Schema: {cause}.", "Mend it.") from None
    return schema


def misspelt_keywords(schema: Schema, file: str, field: str) -> Iterator[Fault]:
    """JSON Schema ignores a keyword that it does not know, so "requried" lets every value through."""
    from difflib import get_close_matches

    known = {*keywords_of(schema), "minContains", "maxContains"}  # `contains` reads those two
    for word in dict.fromkeys(word for part in _parts(schema) for word in part):
        if word not in known and not word.startswith(("$", "x-")) and (meant := get_close_matches(word, known, 1, 0.8)):
            rule = f"The keyword {shown(word)} is unknown, so it checks nothing."
            yield Fault(file, field, rule=rule, remedy=f"Did you mean {shown(meant[0])}?")


def specification_of(schema: Schema) -> "Specification[Any]":
    from referencing.jsonschema import specification_with

    return specification_with(_dialect(schema).META_SCHEMA["$schema"])


def keywords_of(schema: Schema) -> set[str]:
    """Those that constrain a value in its dialect."""
    return set(_dialect(schema).VALIDATORS)


def _dialect(schema: Schema) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    if isinstance(schema, dict) and not isinstance(schema.get("$schema", ""), str):
        return Draft202012Validator  # Its check then reports the keyword.
    return validator_for(schema, default=Draft202012Validator)


def _is_pattern(pattern: object) -> bool:
    return not isinstance(pattern, str) or patterns.compiled(pattern, python_first=True) is not None


@cache
def _with_own_keywords(dialect: Any, python_first: bool) -> Any:
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Iterator[ValidationError]:
        if isinstance(value, str) and patterns.compiled(pattern, python_first=python_first)(value) is None:
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[ValidationError]:
        """JSON's numbers are decimal: 19.99 is a multiple of 0.01, though the nearest floats are not."""
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
            yield from dialect.VALIDATORS["multipleOf"](validator, step, value, schema)

    own = {"pattern": pattern} | ({"multipleOf": multiple_of} if "multipleOf" in dialect.VALIDATORS else {})
    return validators.extend(dialect, own)  # type: ignore[no-untyped-call]


def _prepared(schema: Schema, value: Any, python_first: bool) -> Schema:
    """A copy, in which nothing leads jsonschema back to Python's expressions."""
    dialect, schema = _dialect(schema), deepcopy(schema)
    for part in list(_parts(schema)):
        if "$schema" in part and _dialect(part) is dialect:
            del part["$schema"]  # or a reference to this part would change to the stock validator
        if named := part.get("patternProperties"):
            part["patternProperties"] = {_for_python(each, value, python_first): named[each] for each in named}
    return schema


def _for_python(pattern: str, value: Any, python_first: bool) -> str:
    """One that Python reads, and that picks the same keys in this value. Three keywords use it, and none has a hook."""
    search, keys = patterns.compiled(pattern, python_first=python_first), set(_keys_in(value))
    picked = {key for key in keys if search(key) is not None}
    with suppress(re.error):
        if picked == set(filter(re.compile(pattern).search, keys)):
            return pattern
    label = pattern.replace(")", "]")  # a comment, which keeps it apart from others, and shows in messages
    return rf"(?#{label} )\A(?:{'|'.join(map(re.escape, sorted(picked))) if picked else '(?!)'})\Z"


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _keys_in(each)


def _parts(schema: Schema, check: Callable[[Schema], None] | None = None) -> Iterator[dict[str, Any]]:
    """Each schema within it, once. One that only a reference leads to is given to `check`. Raises `Unresolvable`."""
    from referencing import Registry

    specification = specification_of(schema)
    ahead = [(schema, Registry().resolver_with_root(specification.create_resource(schema)))]
    referred: list[tuple[Schema, Any]] = []
    seen: set[int] = set()
    while ahead or referred:
        only_referred = not ahead
        part, resolver = (ahead or referred).pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        if check and only_referred:
            check(part)
        seen.add(id(part))
        yield part
        referred += [_target(part[name], resolver) for name in ("$ref", "$dynamicRef") if name in part]
        for each in specification.subresources_of(part):
            if isinstance(each, dict):
                ahead.append((each, resolver.in_subresource(specification.create_resource(each))))


def _target(ref: str, resolver: Any) -> tuple[Schema, Any]:
    from referencing.exceptions import Unresolvable

    try:
        found = resolver.lookup(ref)
    except (Unresolvable, AttributeError, TypeError, ValueError):  # The last three: a pointer into a scalar.
        raise Unresolvable(ref) from None
    if not isinstance(found.contents, dict | bool):
        raise Unresolvable(ref)
    return found.contents, found.resolver


def _narrowed(found: Iterator["ValidationError"]) -> Iterator["ValidationError"]:
    """Of a union in which only one branch is for this kind of value, that branch's errors."""
    for error in found:
        fitting = [each for each in alternatives(error) if not any(_rules_out(fault, error) for fault in each)]
        yield from fitting[0] if len(fitting) == 1 and isinstance(error.instance, dict | list) else [error]


def _rules_out(fault: "ValidationError", union: "ValidationError") -> bool:
    """The value has another type than the branch, or another tag."""
    depth = len(fault.absolute_path) - len(union.absolute_path)
    return (str(fault.validator), depth) in (("type", 0), ("const", 1))


def _most_exact(error: Any) -> Any:
    """Where a keyword has several forms, as `type` has, the fault of the one that the schema comes nearest to."""
    return max(error.context, key=lambda each: len(each.path), default=error)


def _described(error: "ValidationError | Any") -> str:
    value = repr(error.instance)
    message = error.message.replace(value, shortened(value, 80), 1)
    return printable(f"{shortened(error.json_path, 120)}: {shortened(message, 300)}")
