"""What /metrics reports. Each process counts its own steps."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_STEP_BUCKETS = (0.01, 0.1, 1, 5, 15, 60, 300, 900, 2700)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.step_seconds = Histogram(
            "drydock_step_duration_seconds",
            "Time from a step's first call to its end.",
            ["step", "result"],
            buckets=_STEP_BUCKETS,
            registry=self.registry,
        )
        self.driver_errors = Counter(
            "drydock_driver_errors", "Faults that steps met, by thread pool.", ["pool", "kind"], registry=self.registry
        )
        self.queue_depth = Gauge(
            "drydock_queue_depth", "Unfinished tasks in the database.", ["status"], registry=self.registry
        )
        self.orchestrators = Gauge("drydock_orchestrators", "Live orchestrators.", registry=self.registry)
        self.nodes = Gauge("drydock_nodes", "Nodes that have a record.", ["state"], registry=self.registry)
        self.webhook_backlog = Gauge(
            "drydock_webhook_backlog", "Events that a receiver has yet to take.", ["receiver"], registry=self.registry
        )
        self.webhook_delay = Gauge(
            "drydock_webhook_delay_seconds", "The age of the oldest of them.", ["receiver"], registry=self.registry
        )
