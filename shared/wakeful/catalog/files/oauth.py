"""`oauth`, of a connection or an MCP server."""

from typing import Self

from pydantic import Field, model_validator

from wakeful.catalog.faults import BadValue
from wakeful.catalog.reading.declared import Declared, SecretName, Url


class OAuth(Declared):
    authorize_url: Url | None = Field(default=None, description="Where a person signs in. Its query is kept.")
    token_url: Url | None = None
    client_id: str | None = Field(default=None, min_length=1)
    secret: SecretName | None = Field(default=None, description="The name of the client's secret, if it has one.")
    scopes: list[str] = Field(default=[])
    redirect_url: Url = Field(default="http://127.0.0.1:8976/callback", description="As registered with the provider.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.authorize_url) != bool(self.token_url):
            raise BadValue("OAuth", None, '"authorizeUrl" and "tokenUrl" go together.', "Give both.")
        if (self.token_url or self.secret) and not self.client_id:
            raise BadValue("OAuth", None, 'It lacks "clientId".', "Register an app with the provider, and give its id.")
        return self
