"""What Prometheus scrapes. Label values come from the service alone, never from a client."""

import ssl
from collections.abc import Iterator
from functools import cache
from itertools import compress
from typing import TypeVar

import numpy as np
import prometheus_client as prometheus
from prometheus_client import Counter, Gauge, Histogram, Metric
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Channel, Precoders
from mimolink.csi.compose.default import mode_plans
from mimolink.csi.signal.metrics import to_db
from mimolink.errors import SetupError
from mimolink.link.bs import Monitored
from mimolink.rpc.server.settings import ServiceSettings
from mimolink.rpc.server.tracking import WorstUes

Labelled = TypeVar("Labelled", Counter, Histogram)

prometheus.disable_created_metrics()

DURATION = Histogram(
    "mimolink_request_duration_seconds",
    "Time in the handler, for each call or each message of a stream.",
    ["method"],
    buckets=[
        *(round(step * 10.0**power, 6) for power in range(-4, 1) for step in (1, 1.5, 2.5, 4, 6)),
        10,
        30,
    ],
)
REQUESTS = Counter("mimolink_requests", "Requests, by gRPC status.", ["method", "status"])
BATCH_SIZE = Histogram(
    "mimolink_batch_size", "CSI samples in a request.", ["codec"], buckets=[2**n for n in range(13)]
)
FEEDBACK_BITS = Counter("mimolink_feedback_bits", "Bits of codewords.", ["codec"])
NMSE_SUM = Counter(
    "mimolink_nmse_ratio", "Sum of the scored samples' error over energy.", ["codec"]
)
NMSE_SAMPLES = Counter("mimolink_nmse_samples", "Samples scored against true CSI.", ["codec"])
VALIDATED_SUM = Counter(
    "mimolink_validated_error",
    "What that sum would be on the model's validation data, at the same bits and noise.",
    ["codec"],
)
SGCS_LOSS = Counter("mimolink_sgcs_loss", "Sum of the scored precoders' 1 - SGCS.", ["codec"])
SGCS_SAMPLES = Counter("mimolink_sgcs_samples", "Precoders scored against true CSI.", ["codec"])
VALIDATED_SGCS_LOSS = Counter(
    "mimolink_validated_sgcs_loss",
    "What that sum would be on the model's validation data, at the same bits.",
    ["codec"],
)
SCORES = {
    Channel: (NMSE_SUM, NMSE_SAMPLES, VALIDATED_SUM),
    Precoders: (SGCS_LOSS, SGCS_SAMPLES, VALIDATED_SGCS_LOSS),
}
FALLBACKS = Counter("mimolink_fallbacks", "Samples that fell back from this model.", ["codec"])
DRIFTED = Counter("mimolink_drifted", "Samples unlike this default model's own data.", ["codec"])
CHECKED = Counter(
    "mimolink_checked_reports", "Reports that came as symbols or with a CRC.", ["codec", "scheme"]
)
FAILED = Counter("mimolink_failed_reports", "Those that failed.", ["codec", "scheme"])
RELOAD_FAILURES = Counter(
    "mimolink_model_reload_failures", "Changed model folders that were refused."
)
DEVICE = Gauge(
    "mimolink_device_info",
    "The device in use, and the one wanted.",
    ["device", "wanted"],
    multiprocess_mode="max",
)
MODELS = Gauge(
    "mimolink_model_info", "1 for each model on offer.", ["name", "id"], multiprocess_mode="max"
)


@cache
def labelled(metric: Labelled, *labels: str) -> Labelled:
    return metric.labels(*labels)


def count_codewords(plan: Plan, codewords: Codewords) -> None:
    by_mode = zip(mode_plans(plan), codewords.mode_counts, codewords.bits_by_mode, strict=True)
    for (codec, _), samples, bits in by_mode:
        batch_size = labelled(BATCH_SIZE, codec.name)  # from zero, so that shares have a whole
        if samples:
            batch_size.observe(samples)
            labelled(FEEDBACK_BITS, codec.name).inc(bits)


def count_checked(plan: Plan, scheme: str, samples: int, failed: int) -> None:
    labelled(CHECKED, plan.codec.name, scheme).inc(samples)
    labelled(FAILED, plan.codec.name, scheme).inc(failed)


def count_scores(plan: Plan, codewords: Codewords, scored: Monitored) -> None:
    modes, scorable = plan.header.modes_of(codewords.packed), ~np.isnan(scored.errors)
    for index, (codec, _) in compress(enumerate(mode_plans(plan)), codewords.mode_counts):
        own = scorable & (modes == index)
        if errors := scored.errors[own].tolist():
            total, samples, validated = SCORES[type(codec.quantity)]
            labelled(total, codec.name).inc(sum(errors))
            labelled(samples, codec.name).inc(len(errors))
            if (expected := sum(scored.validated[own].tolist())) > 0:  # not NaN
                labelled(validated, codec.name).inc(expected)


class WithMeans(Collector):
    """Adds each codec's NMSE and SGCS since start-up, from totals that cover every worker."""

    def __init__(self, source: Collector) -> None:
        self._source = source

    def collect(self) -> Iterator[Metric]:
        families = {family.name: family for family in self._source.collect()}
        yield from families.values()

        def by_codec(name: str) -> dict[str, float]:
            samples = families[name].samples if name in families else ()
            return {sample.labels["codec"]: sample.value for sample in samples}

        for name, total, count, convert in (
            ("nmse_db", "nmse_ratio", "nmse_samples", to_db),
            ("sgcs", "sgcs_loss", "sgcs_samples", lambda loss: 1 - loss),
        ):
            sums, counts = by_codec(f"mimolink_{total}"), by_codec(f"mimolink_{count}")
            gauge = GaugeMetricFamily(
                f"mimolink_{name}", "Of all scored samples.", labels=["codec"]
            )
            for codec in sums.keys() & counts.keys():
                if counts[codec]:
                    gauge.add_metric([codec], convert(sums[codec] / counts[codec]))
            yield gauge


def serve_metrics(settings: ServiceSettings, workers_folder: str | None = None) -> None:
    if not settings.metrics_port:
        return
    source = MultiProcessCollector(None, workers_folder) if workers_folder else prometheus.REGISTRY
    registry = prometheus.CollectorRegistry()
    registry.register(WithMeans(source))
    registry.register(WorstUes(workers_folder))
    cert, key, ca = (
        str(path) if path else None
        for path in (settings.tls_cert, settings.tls_key, settings.tls_ca)
    )
    try:
        server, _ = prometheus.start_http_server(
            0 if settings.metrics_port == "any" else settings.metrics_port,
            settings.host,
            registry,
            certfile=cert,
            keyfile=key,
            client_cafile=ca,
            client_auth_required=settings.tls_mutual,
        )
    except OSError as error:
        raise SetupError(
            f"cannot serve metrics on {settings.host}:{settings.metrics_port} ({error.strerror}). "
            "Give another --metrics-port."
        ) from error
    if settings.metrics_port == "any":
        settings.take_port("metrics_port", server.server_port)
    if isinstance(server.socket, ssl.SSLSocket):
        # Otherwise it shakes hands as it accepts, and one silent connection blocks every scrape.
        server.socket.do_handshake_on_connect = False  # type: ignore[attr-defined]
