"""The manifests of models that hold a site's calibration."""

from typing import Literal

from mimolink.runtime.manifests.base import ChannelManifest, Record, Spec
from mimolink.runtime.manifests.transnet import CsiManifest, CsiSpec

CALIBRATION, BASIS = "calibration.npz", "basis.npz"


class ArraySpec(Record):
    """The array that a calibration is of."""

    antennas: int
    panel: str  # empty for a line
    grid: str  # as its reports came


class SiteSpec(Spec):
    hashed = ("array", "basis", "paths")

    array: ArraySpec
    paths: str  # the id of the path codec behind the calibration
    basis: bool  # whether a sample may go through a fitted basis. If not, that file is empty.
    plain: bool = False  # whether a sample may go through paths with no calibration


class SiteManifest(ChannelManifest):
    """What `mimolink calibrate` writes. It is validated on held-out reports."""

    files = (CALIBRATION, BASIS)

    kind: Literal["site"] = "site"
    spec: SiteSpec

    @property
    def summary(self) -> str:
        array = self.spec.array
        method = "a fitted basis, or calibrated paths" if self.spec.basis else "calibrated paths"
        return f"{method}, for one site's {array.panel or array.antennas} antennas"


class CalibratedSpec(CsiSpec):
    array: ArraySpec


class CalibratedManifest(CsiManifest):
    """A TransNet+ model behind a calibration."""

    files = (*CsiManifest.files, CALIBRATION)  # type: ignore[assignment]

    kind: Literal["calibrated"] = "calibrated"  # type: ignore[assignment]
    spec: CalibratedSpec

    @property
    def summary(self) -> str:
        return f"{super().summary}, calibrated for one site"
