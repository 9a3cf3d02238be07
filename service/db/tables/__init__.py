"""Table definitions, in a module per owner. A column named `repository_id` ties a row to `repos purge`."""

import importlib
import pkgutil

from sqlalchemy import MetaData

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})


def whole_schema() -> MetaData:
    """`metadata` with every owner's tables loaded."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
