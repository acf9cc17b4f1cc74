"""What each kind of model folder is loaded as."""

from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.precoder_net.codec import PrecoderNetCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.compose.as_precoders import EigenvectorCodec
from mimolink.csi.compose.calibrated import CalibratedCodec
from mimolink.csi.compose.site.codec import SiteCodec
from mimolink.csi.signal.calibration import Calibration
from mimolink.image.codec import ImageCodec
from mimolink.image.model import ImageModel
from mimolink.registry.untrained import FALLBACK, untrained_versions
from mimolink.runtime.folder import Files, ModelFolder, content_id
from mimolink.runtime.manifests import Manifest
from mimolink.runtime.manifests.image import ImageManifest, PhotoManifest
from mimolink.runtime.manifests.imported import ImportedManifest
from mimolink.runtime.manifests.precoder import PrecoderManifest
from mimolink.runtime.manifests.site import CALIBRATION, CalibratedManifest, SiteManifest
from mimolink.runtime.manifests.transnet import CsiManifest
from mimolink.runtime.manifests.two_sided import EncoderManifest, TwoSidedManifest
from mimolink.runtime.sessions import Runtime

Model = Codec | ImageCodec


def load(manifest: Manifest, files: Files, runtime: Runtime) -> Model:
    match manifest:
        case CsiManifest():
            codec = TransNetCodec(
                manifest.name,
                manifest.spec,
                files,
                runtime,
                manifest.validation,
                linear=manifest.network.get("layers") == 0,
            )
            if isinstance(manifest, CalibratedManifest):
                calibration = Calibration.load(manifest.spec.array, files[CALIBRATION])
                return CalibratedCodec(codec, calibration)
            return EigenvectorCodec(codec, Precoders()) if manifest.eigenvectors else codec
        case SiteManifest():
            versions = {paths.id: paths for paths in untrained_versions(FALLBACK)}
            if not (paths := versions.get(manifest.spec.paths)):
                raise ValueError(f"it is built on {manifest.spec.paths}. Upgrade mimolink.")
            return SiteCodec(manifest.name, manifest.spec, files, paths, manifest.validation)
        case ImportedManifest():
            return ImportedCodec(manifest.name, manifest.spec, files, manifest.validation, runtime)
        case TwoSidedManifest() | EncoderManifest():
            return TwoSidedCodec(manifest.name, manifest.spec, files, manifest.validation, runtime)
        case PrecoderManifest():
            return PrecoderNetCodec(
                manifest.name, manifest.spec, files, runtime, manifest.validation
            )
        case ImageManifest():
            return ImageModel(manifest.name, manifest.spec, files, runtime, manifest.network)
        case PhotoManifest():
            from mimolink.image.photo.codec import PhotoCodec  # noqa: PLC0415 (slow to import)

            return PhotoCodec(manifest.name, manifest.spec, files, runtime)


def versions_of(folder: ModelFolder) -> list[ModelFolder]:
    """Newest first. A site that was built on an earlier paths goes on with the present one."""
    manifest, (paths, *earlier) = folder.manifest, untrained_versions(FALLBACK)
    if not isinstance(manifest, SiteManifest) or manifest.spec.paths not in (p.id for p in earlier):
        return [folder]
    spec = manifest.spec.model_copy(update={"paths": paths.id})
    changes = {"spec": spec, "id": content_id(spec, folder.read())}
    return [ModelFolder(folder.path, manifest.model_copy(update=changes)), folder]
