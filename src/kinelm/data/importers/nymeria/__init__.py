"""A corpus from raw Nymeria sequences."""

from kinelm.data.importers.nymeria.prepare import prepare_nymeria

__all__ = ["prepare_nymeria"]
