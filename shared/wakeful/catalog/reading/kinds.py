"""A union of models by their `kind`, of which a process loads only those that its project uses."""

from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any, Union

from pydantic import Field, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from wakeful.catalog.reading.declared import Declared


class OneOf:
    """For `Annotated`, after the models' base class. Each kind is given with its model, as `module:Class`."""

    def __init__(self, **paths: str) -> None:
        self._paths = paths

    @property
    def models(self) -> list[type[Declared]]:
        return list(map(resolve_name, self._paths.values()))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        choices: dict[Any, CoreSchema] = {
            kind: core_schema.no_info_plain_validator_function(partial(_validated, path))
            for kind, path in self._paths.items()
        }
        return core_schema.tagged_union_schema(choices, "kind", serialization=core_schema.simple_ser_schema("any"))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        union: Any = Annotated[Union[*self.models], Field(discriminator="kind")]
        return handler(TypeAdapter(union).core_schema)


def _validated(path: str, value: object) -> Declared:
    model: type[Declared] = resolve_name(path)
    return model.model_validate(value, by_alias=True, by_name=False)
