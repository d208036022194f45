"""Metrics and health checks. These routes require no token, so their responses contain no person's name."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.parser import text_string_to_metric_families

from facestream.application.access import Permission
from facestream.gateway.context import GatewayContext
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency
from facestream.service.client import METRICS_REQUEST, send_replay_request

disable_created_metrics()  # type: ignore[no-untyped-call]
router = APIRouter(tags=["monitoring"], default_response_class=PlainTextResponse)

_HUB_UNAVAILABLE_MESSAGE = "the hub does not respond\n"


@router.get("/metrics")
@require(Permission.PUBLIC)
def get_metrics(context: ContextDependency) -> Response:
    """Return the metrics of the hub and the gateway in the Prometheus text format."""
    if not (hub_metrics := _fetch_hub_metrics(context)):
        return PlainTextResponse(_HUB_UNAVAILABLE_MESSAGE, 503)
    return Response(hub_metrics + _render_gateway_metrics(context), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/healthz")
@require(Permission.PUBLIC)
def check_liveness(context: ContextDependency) -> Response:
    """Return 200 if the hub responds, and otherwise 503."""
    if not _fetch_hub_metrics(context):
        return PlainTextResponse(_HUB_UNAVAILABLE_MESSAGE, 503)
    return PlainTextResponse("ok\n")


@router.get("/readyz")
@require(Permission.PUBLIC)
def check_readiness(context: ContextDependency) -> Response:
    """Return 200 if the hub responds and has at least one recognition worker, and otherwise 503."""
    if not (hub_metrics := _fetch_hub_metrics(context)):
        return PlainTextResponse(_HUB_UNAVAILABLE_MESSAGE, 503)
    families = text_string_to_metric_families(hub_metrics.decode())
    if not any(family.name == "facestream_workers" and family.samples[0].value for family in families):
        return PlainTextResponse("no worker is connected\n", 503)
    return PlainTextResponse("ok\n")


def _fetch_hub_metrics(context: GatewayContext) -> bytes | None:
    return send_replay_request(context.zmq_context, context.settings, METRICS_REQUEST)


def _render_gateway_metrics(context: GatewayContext) -> bytes:
    registry = CollectorRegistry()

    def create_gauge(name: str, help_text: str, *label_names: str) -> Gauge:
        return Gauge(name, help_text, label_names, namespace="facestream", registry=registry)

    client_gauge = create_gauge("viewers", "Open server-sent event streams.")
    client_gauge.set(context.sse_broadcaster.client_count)
    preview_gauge = create_gauge("previewed_cameras", "Cameras with an active preview subscription.")
    preview_gauge.set(context.image_subscriber.subscribed_camera_count)
    up_gauge = create_gauge("output_up", "0 while delivery to an output fails.", "output")
    backlog_gauge = create_gauge("output_backlog", "Events and alerts after an output's cursors.", "output")
    for status in context.output_manager.list_statuses():
        up_gauge.labels(status.name).set(status.error is None)
        backlog_gauge.labels(status.name).set(status.backlog_count)
    drop_counter = Counter(
        "alerts_dropped",
        "Alerts that an output did not deliver, or whose delivery was not confirmed.",
        ("output", "reason"),
        namespace="facestream",
        registry=registry,
    )
    for labels, drop_count in context.output_manager.get_drop_counts().items():
        drop_counter.labels(*labels).inc(drop_count)
    return generate_latest(registry)
