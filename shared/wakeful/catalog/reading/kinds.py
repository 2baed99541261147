"""A union of models by their `kind`, of which a process loads only those that its project uses."""

from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Annotated, Any, Generic, TypeVar, Union

from pydantic import Field, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from wakeful.catalog.matching import lookup
from wakeful.catalog.reading.declared import Declared

Model = TypeVar("Model", bound=Declared)


class OneOf(Generic[Model]):
    """For `Annotated`, after the models' base class. Each kind is given with its model, as `module:Class`."""

    def __init__(self, **paths: str) -> None:
        self._paths = paths

    @cached_property
    def models(self) -> dict[str, type[Model]]:
        """By kind. This loads them all."""
        return {kind: resolve_name(path) for kind, path in self._paths.items()}

    def named_in(self, written: object) -> list[type[Model]]:
        """Those of a list as a file has it, whatever else is wrong with that."""
        kinds = [lookup(each, "kind") for each in written] if isinstance(written, list) else []
        return [resolve_name(path) for kind, path in self._paths.items() if kind in kinds]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        choices: dict[Any, CoreSchema] = {
            kind: core_schema.no_info_plain_validator_function(partial(_validated, path))
            for kind, path in self._paths.items()
        }
        return core_schema.tagged_union_schema(choices, "kind", serialization=core_schema.simple_ser_schema("any"))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        union: Any = Annotated[Union[*self.models.values()], Field(discriminator="kind")]
        return handler(TypeAdapter(union).core_schema)


def _validated(path: str, value: object) -> Declared:
    model: type[Declared] = resolve_name(path)
    return model.model_validate(value, by_alias=True, by_name=False)
