"""Checks a document against its model and against the names that other files declare. Each error is a `Fault`."""

import re
from collections.abc import Collection, Iterator
from functools import reduce
from operator import getitem
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from wakeful.catalog.faults import BadValue, Fault, as_a_rule, shown
from wakeful.catalog.matching import lookup
from wakeful.catalog.reading.declared import STORE_IT, Declared
from wakeful.catalog.reading.documents import Document, Location
from wakeful.catalog.reading.kinds import OneOf
from wakeful.catalog.reading.layout import SETTINGS
from wakeful.errors import did_you_mean
from wakeful.names import Handle

Model = TypeVar("Model", bound=Declared)

_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_TYPES = {
    "string_type": ("text", "Put it in double quotes."),
    "int_type": ("a whole number", "Write digits alone, without quotes."),
    "float_type": ("a number", "Write it like 1.5, without quotes."),
    "bool_type": ("true or false", "Write one of them, without quotes."),
    "list_type": ("a list", "Put it in square brackets."),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), ("an object", 'Write {"field": value}.')),
}


def validate(model: type[Model], document: Document) -> tuple[Model | None, list[Fault]]:
    """A value with one plain meaning, such as "CRON" or "3", is corrected in the document, and is no fault."""
    while True:
        try:
            return model.model_validate(document.data, by_alias=True, by_name=False), []
        except ValidationError as invalid:
            errors = invalid.errors(include_url=False)
        if not sum(_correct(model, document, error) for error in errors):
            faults = (_fault(model, document, error) for error in errors if not _is_misspelt(model, error, errors))
            return None, sorted(faults, key=lambda fault: fault.line or 0)


def _is_misspelt(model: type[Declared], error: ErrorDetails, errors: list[ErrorDetails]) -> bool:
    """Whether a missing field is there under a wrong name, whose own fault gives the right one."""
    if error["type"] != "missing":
        return False
    loc, known = error["loc"], _fields(_follow(model, error["loc"])[1])
    unknown = (each["loc"] for each in errors if each["type"] == "extra_forbidden")
    return any(each[:-1] == loc[:-1] and repr(loc[-1]) in did_you_mean(str(each[-1]), known) for each in unknown)


def _correct(model: type[Declared], document: Document, error: ErrorDetails) -> bool:
    location, _ = _follow(model, error["loc"])
    value = error["input"]
    if error["type"] == "union_tag_invalid":
        location, value = (*location, "kind"), value["kind"]
    meant = _meant(error, value)
    if meant is None or not location:
        return False
    reduce(getitem, location[:-1], document.data)[location[-1]] = meant
    return True


def _meant(error: ErrorDetails, value: object) -> object:
    """Neither "1,000" nor "1.000" is read: what they mean depends on who typed them."""
    word = str(value).strip().lower() if isinstance(value, str | float) else ""
    match error["type"]:
        case "int_type" if re.fullmatch(r"-?[0-9]{1,18}(\.0)?", word):
            return int(word.removesuffix(".0"))
        case "float_type" if re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", word) and not _GROUPED.fullmatch(word):
            return float(word)
        case "bool_type":
            return {"true": True, "false": False}.get(word)
    return word if word != value and word in _choices(error) else None


def _choices(error: ErrorDetails) -> list[str]:
    context = error.get("ctx", {})
    return re.findall("'(.+?)'", context.get("expected") or context.get("expected_tags") or "")


def _fault(model: type[Declared], document: Document, error: ErrorDetails) -> Fault:
    location, owner = _follow(model, error["loc"])
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "union_tag_not_found":
        return document.fault((*location, "kind"), None, "This field is required.", _missing_kind(location, value))
    if kind == "missing":
        remedy = f"Add it. {STORE_IT}" if location[-1] == "secret" else "Add it."
        return document.fault(location, None, "This field is required.", remedy)
    if kind == "union_tag_invalid":
        location, value = (*location, "kind"), value["kind"]
    field = str(location[-1]) if location else ""

    if kind == "extra_forbidden":
        rule, remedy = _unknown_field(owner, field)
    elif kind in ("literal_error", "union_tag_invalid"):
        rule, remedy = _unknown_choice(value, _choices(error))
    elif isinstance(cause := context.get("error"), BadValue):
        rule, remedy = cause.rule, cause.remedy
    elif kind == "model_type" and location and (fields := _fields_of(owner, context["class_name"])):
        rule, remedy = "It must be an object.", f'Write {{"{fields[0]}": …}}. Its fields are {", ".join(fields)}.'
    elif kind in _TYPES:
        rule, remedy = f"It must be {_TYPES[kind][0]}.", _TYPES[kind][1]
    else:
        rule, remedy = as_a_rule(error["msg"]), "Change it."
    # Someone may have pasted a secret where its name belongs, and faults reach logs.
    sensitive = re.search("secret|token|password|whsec_", f"{field} {value} {remedy}", re.IGNORECASE)
    return document.fault(location, None if sensitive else shown(value), rule, remedy)


def _missing_kind(location: Location, fields: Collection[str]) -> str:
    for field in fields:
        if field.strip().lower() in ("kind", "type"):
            return f'Rename {shown(field)} to "kind".'
    return f'Add one, as "kind": "{"ntfy" if location[0] == "channels" else "cron"}".'


def _fields(model: type[Declared]) -> list[str]:
    return [info.alias or name for name, info in model.model_fields.items() if not info.exclude]


def _fields_of(owner: type[Declared], class_name: str) -> list[str]:
    """Those of the model of that name which one of the owner's fields holds."""
    parts = (each for info in owner.model_fields.values() for each in _models_in(info.annotation))
    return next((_fields(each) for each in parts if each.__name__ == class_name), [])


def _unknown_field(owner: type[Declared], field: str) -> tuple[str, str]:
    known = _fields(owner)
    return "There is no such field.", did_you_mean(field, known).strip() or f"The fields here are {', '.join(known)}."


def _unknown_choice(value: object, choices: list[str]) -> tuple[str, str]:
    remedy = f"Use {'one of ' if len(choices) > 1 else ''}{', '.join(map(shown, choices))}."
    return "There is no such choice.", did_you_mean(str(value), choices).strip() or remedy


def _follow(model: type[Declared], loc: Location) -> tuple[Location, type[Declared]]:
    """The location as the file has it, without pydantic's union tags, and the model that its last field belongs to."""
    location: list[str | int] = []
    owner, candidates = model, [model]
    keyed = False  # whether the next part is a name of the user's choosing
    for part in loc:
        if keyed:
            keyed = False
            location.append(part)
            continue
        if part in ("[key]", "[word]"):
            continue
        if isinstance(part, str) and (len(candidates) > 1 or part in map(_tag, candidates)):
            candidates = [each for each in candidates if part == _tag(each)]
            continue
        location.append(part)
        if isinstance(part, str) and candidates:
            owner = candidates[0]
            fields = [info for info in owner.model_fields.values() if info.alias == part]
            candidates = [each for info in fields for each in _models_in(info.annotation)]
            keyed = any(get_origin(info.annotation) is dict for info in fields)
    return tuple(location), owner


def _tag(model: type[Declared]) -> Any:
    return model.model_fields["kind"].default if "kind" in model.model_fields else model.__name__


def _models_in(annotation: Any) -> Iterator[type[Declared]]:
    arguments = get_args(annotation)
    if arguments and isinstance(arguments[-1], OneOf):
        yield from arguments[-1].models.values()
    elif arguments:
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, Declared):
        yield annotation


def channel_faults(document: Document, location: Location, known: Collection[str]) -> Iterator[Fault]:
    return unknown_name(document, location, "channel", known, f'Declare it under "channels" in {SETTINGS}.')


def model_faults(document: Document, location: Location, known: Collection[str]) -> Iterator[Fault]:
    """An id stands for itself, and `default` may be left to the runtime."""
    name = _name_at(document, location)
    if name and "/" not in name and name != "default":
        yield from unknown_name(document, location, "model", known, f'Declare it under "models" in {SETTINGS}.')


def agent_faults(document: Document, location: Location, known: Collection[str]) -> Iterator[Fault]:
    either = [*known, *map(Handle.of_agent, known)]
    return unknown_name(document, location, "agent", either, "Declare it in agents/NAME/agent.json.")


def unknown_name(
    document: Document, location: Location, what: str, known: Collection[str], remedy: str
) -> Iterator[Fault]:
    name = _name_at(document, location)
    if name is not None and name not in known:
        rule = f"There is no {what} {shown(name)}."
        yield document.fault(location, shown(name), rule, did_you_mean(name, known).strip() or remedy)


def _name_at(document: Document, location: Location) -> str | None:
    name = document.data
    for part in location:
        name = name.get(part) if isinstance(name, dict) else lookup(name, str(part))
    return name if isinstance(name, str) else None
