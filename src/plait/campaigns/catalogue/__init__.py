"""What the data holds: its columns, their values, the parts of its names, and the metrics they allow."""

from plait.campaigns.catalogue.contents import Catalogue, catalogue_of

__all__ = ["Catalogue", "catalogue_of"]
