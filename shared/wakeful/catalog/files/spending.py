"""Models, and the budgets that bound their use."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from wakeful.catalog.faults import BadValue
from wakeful.catalog.reading.declared import Count, Declared, SecretName, Url

PROVIDERS = ("anthropic", "bedrock", "openai")
MAX_FALLBACKS = 5


class Budget(Declared):
    usd_per_day: float | None = Field(default=None, ge=0, le=1e9)
    usd_per_run: float | None = Field(default=None, ge=0, le=1e9)
    tokens_per_day: int | None = Field(default=None, ge=0, le=10**15)


class Price(Declared):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cache_read: float | None = Field(default=None, ge=0, le=1e6)
    cache_write: float | None = Field(default=None, ge=0, le=1e6)


def _checked_id(model_id: str) -> str:
    provider, _, name = model_id.partition("/")
    if provider == "mock":
        rule = "A mock model would make up its answers."
        raise BadValue("Model", model_id, rule, "Name a real one, and script it in tests with wakeful.testing.")
    if provider not in PROVIDERS or not name.strip() or len(name) > 512:
        rule = f"A model's id is PROVIDER/MODEL, where the provider is one of {', '.join(PROVIDERS)}."
        raise BadValue("Model", model_id, rule, 'For Ollama and the like, use "openai/MODEL" with a "baseUrl".')
    return model_id


def _checked_reference(name_or_id: str) -> str:
    return _checked_id(name_or_id) if "/" in name_or_id else name_or_id


ModelReference = Annotated[str, AfterValidator(_checked_reference)]  # a name from wakeful.json, or an id


class Model(Declared):
    id: Annotated[str, AfterValidator(_checked_id)]
    max_tokens: Count = 2048
    context_tokens: int | None = Field(default=None, ge=256, le=10**9)
    base_url: Url | None = None
    secret: SecretName | None = None
    price: Price | None = None
    fallback: list[ModelReference] = Field(default=[], max_length=MAX_FALLBACKS)
    accepts: list[Literal["image", "pdf"]] | None = None
    cache: bool = True

    @property
    def provider(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        """As its provider knows it."""
        return self.id.partition("/")[2]

    @property
    def longest_reply(self) -> int:
        """In tokens. At least half of the context is left for the prompt."""
        return min(self.max_tokens, self.context_tokens // 2) if self.context_tokens else self.max_tokens

    @property
    def is_compatible_server(self) -> bool:
        """Anyone's, of which only the format is known."""
        return self.provider == "openai" and self.base_url is not None

    @property
    def accepted(self) -> Collection[str]:
        """The kinds of file that it is sent whole. Few compatible servers take a PDF, and some drop it in silence."""
        usual = ("image",) if self.is_compatible_server else ("image", "pdf")
        return usual if self.accepts is None else self.accepts

    @property
    def marks_cache(self) -> bool:
        """Whether its requests say what to cache."""
        return self.cache and not self.is_compatible_server

    @property
    def secret_name(self) -> str | None:
        """A provider's usual key goes only to that provider's own address. Bedrock needs none."""
        return self.secret or (None if self.base_url or self.provider == "bedrock" else f"{self.provider}-api-key")
