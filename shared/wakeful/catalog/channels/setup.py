"""What `wakeful channels connect` hands to a service's file."""

from collections.abc import Callable
from typing import NamedTuple

from wakeful.catalog.channels.sending import Sending


class Setup(NamedTuple):
    name: str  # the channel's
    url: str  # of its webhook. On a laptop, a service can reach that only through a tunnel
    on_stack: bool
    secret: Callable[[str], str]  # by its name. It refuses if that is not set
    reach: Callable[[], Sending]
