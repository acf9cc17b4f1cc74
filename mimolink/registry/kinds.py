"""What each kind of model folder is loaded as."""

from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.precoder_net.codec import PrecoderNetCodec
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.codecs.transnet.codec import TransNetCodec
from mimolink.csi.compose.site.calibration import Calibration
from mimolink.csi.compose.site.codec import CalibratedTransNet, SiteCodec
from mimolink.image.codec import ImageCodec
from mimolink.image.model import ImageModel
from mimolink.image.photo.codec import PhotoCodec
from mimolink.runtime.folder import Files
from mimolink.runtime.manifests import Manifest
from mimolink.runtime.manifests.image import ImageManifest, PhotoManifest
from mimolink.runtime.manifests.imported import ImportedManifest
from mimolink.runtime.manifests.precoder import PrecoderManifest
from mimolink.runtime.manifests.site import CALIBRATION, CalibratedManifest, SiteManifest
from mimolink.runtime.manifests.transnet import CsiManifest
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
                manifest.baseline,
                linear=manifest.network.get("layers") == 0,
            )
            if isinstance(manifest, CalibratedManifest):
                calibration = Calibration.load(manifest.spec.array, files[CALIBRATION])
                return CalibratedTransNet(codec, calibration)
            return codec.for_quantity(Precoders()) if manifest.eigenvectors else codec
        case SiteManifest():
            return SiteCodec(
                manifest.name, manifest.spec, files, manifest.validation, manifest.baseline
            )
        case ImportedManifest():
            return ImportedCodec(
                manifest.name, manifest.spec, files, manifest.validation, manifest.baseline
            )
        case PrecoderManifest():
            return PrecoderNetCodec(
                manifest.name, manifest.spec, files, runtime, manifest.validation, manifest.baseline
            )
        case ImageManifest():
            return ImageModel(manifest.name, manifest.spec, files, runtime, manifest.network)
        case PhotoManifest():
            return PhotoCodec(manifest.name, manifest.spec, files, runtime)
