"""manifest.json, for each kind of model."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from mimolink.runtime.manifests.image import ImageManifest, PhotoManifest
from mimolink.runtime.manifests.imported import ImportedManifest
from mimolink.runtime.manifests.precoder import PrecoderManifest
from mimolink.runtime.manifests.site import CalibratedManifest, SiteManifest
from mimolink.runtime.manifests.transnet import CsiManifest
from mimolink.runtime.manifests.two_sided import EncoderManifest, TwoSidedManifest

Manifest = (
    CsiManifest
    | CalibratedManifest
    | SiteManifest
    | ImportedManifest
    | PrecoderManifest
    | TwoSidedManifest
    | EncoderManifest
    | ImageManifest
    | PhotoManifest
)
MANIFEST: TypeAdapter[Manifest] = TypeAdapter(Annotated[Manifest, Field(discriminator="kind")])
