"""The roles of accounts and API tokens."""

from typing import Literal, get_args

Role = Literal["viewer", "operator", "admin"]
# In ascending order of privilege.
ROLES: tuple[Role, ...] = get_args(Role)
