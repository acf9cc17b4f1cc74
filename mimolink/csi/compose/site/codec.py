"""The codec that `mimolink calibrate` makes. Each sample takes the best of up to three modes.

A fitted basis     1    only for a site that has one; without, the others lose their first 0
Calibrated paths   00
Plain paths        01   so that a calibration never harms. A site with none drops the last bit.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from mimolink.csi.codecs.basis.basis import Basis
from mimolink.csi.codecs.basis.codec import BasisCodec
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Validated
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import CHANNEL, Quantity
from mimolink.csi.coding.modes import Prefix
from mimolink.csi.compose.best_of import BestOf, Candidate
from mimolink.csi.compose.calibrated import CalibratedCodec
from mimolink.csi.signal.calibration import Calibration
from mimolink.csi.signal.layout import Layout
from mimolink.errors import taking_bits
from mimolink.runtime.folder import Files, content_id
from mimolink.runtime.manifests.base import Curve
from mimolink.runtime.manifests.site import BASIS, CALIBRATION, SiteSpec


class SiteCodec(BestOf):
    calibration: Calibration

    def __init__(
        self, name: str, spec: SiteSpec, files: Files, paths: Codec, validation: Curve
    ) -> None:
        """paths: the version that the spec names."""
        self.name, self.id, self.spec, self.files = name, content_id(spec, files), spec, files
        self.calibration = Calibration.load(spec.array, files[CALIBRATION])
        self.basis = Basis.load(files[BASIS], self.calibration.gains.shape) if spec.basis else None
        self._fitted = self.basis and BasisCodec(name, self.basis, self.calibration)
        self._paths: list[Codec] = [CalibratedCodec(paths, self.calibration), *[paths] * spec.plain]
        self._validation = validation

    @classmethod
    def of(
        cls, name: str, paths: Codec, calibration: Calibration, basis: Basis | None, plain: bool
    ) -> Self:
        spec = SiteSpec(array=calibration.spec, paths=paths.id, basis=bool(basis), plain=plain)
        files = {CALIBRATION: calibration.to_bytes(), BASIS: basis.to_bytes() if basis else b""}
        return cls(name, spec, files, paths, {})

    def modes(self, header: Header) -> Sequence[Candidate]:
        def mode(prefix: Prefix, codec: Codec, tried_above: float = 0) -> Candidate:
            own = replace(header, bits=header.bits - len(prefix))
            return Candidate(prefix, Plan(codec, own), tried_above)

        fitted, start = self._fitted, (0,) * bool(self._fitted)
        modes = [mode((1,), fitted)] if fitted else []
        usual = fitted.basis.usual_residual if fitted else 0
        if not self.spec.plain:
            return [*modes, mode(start, self._paths[0], usual)]
        calibrated, plain = self._paths
        return [*modes, mode((*start, 0), calibrated, usual), mode((*start, 1), plain)]

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        bits = min(codec.budget(layout, most_bits) for codec in self._paths)
        prefix_bits = self.spec.plain and 1 + bool(self._fitted)
        with taking_bits("The mode", prefix_bits):
            for codec in self._paths:
                codec.budget(layout, bits - prefix_bits)
        return self._fitted.budget(layout, bits) if self._fitted else bits

    def for_quantity(self, quantity: Quantity) -> Codec | None:
        """Precoders have no basis."""
        if quantity == self.quantity:
            return self
        form = copy.copy(self)
        form.quantity, form._fitted = quantity, None
        form._paths = [own for codec in self._paths if (own := codec.for_quantity(quantity))]
        return form

    def budgets(self, layout: Layout) -> Sequence[int]:
        return self._paths[0].budgets(layout)

    def validated(self, header: Header) -> Validated | None:
        return Validated.at(header.bits, self._validation) if self.quantity == CHANNEL else None

    def warm(self) -> None:
        if self._fitted:
            self._fitted.warm()
