from typing import get_args

import pytest

from wakeful.catalog.channels import Channel
from wakeful.catalog.triggers import Trigger


@pytest.mark.parametrize("union", [Channel, Trigger], ids=["channels", "triggers"])
def test_each_model_is_listed_under_its_own_kind(union):
    base, kinds = get_args(union)

    for kind, model in kinds.models.items():
        assert (model.model_fields["kind"].default, issubclass(model, base)) == (kind, True)
