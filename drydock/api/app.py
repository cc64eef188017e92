"""The routes, and the two WSGI apps that serve them."""

from collections.abc import Mapping
from dataclasses import dataclass

import falcon

from drydock.actions.clusters.installs import MemberInstalls
from drydock.actions.declaration import Backend
from drydock.actions.plans.planner import Planner
from drydock.api import boot_actions, clusters, designs, nodes, overview, plans, status, tasks, tokens, web_page
from drydock.api.access import Access, RequestId
from drydock.api.authentication import Authenticator
from drydock.api.day_two import certificates, sharing
from drydock.api.errors import answer_error
from drydock.api.limits import Limits
from drydock.api.openapi import Description
from drydock.api.policy import Policy
from drydock.api.views import PREFIX
from drydock.api.watching import console, logs
from drydock.metrics import Metrics

App = falcon.App[falcon.Request, falcon.Response]


@dataclass(frozen=True, slots=True)
class ApiServices:
    """What the routes are given to work with."""

    backend: Backend
    metrics: Metrics
    report_url: str


def operator_app(parts: ApiServices, authenticator: Authenticator, policy: Policy) -> App:
    for_machines = machine_routes(parts)
    access = Access(authenticator, policy, Limits(parts.backend), self_guarding=list(for_machines.values()))
    routes = {**operator_routes(parts), **for_machines}
    return _app({**routes, "/openapi.json": Description(routes, parts.backend.actions)}, access)


def monitoring_app(parts: ApiServices, authenticator: Authenticator, policy: Policy) -> App:
    routes = operator_routes(parts)
    return _app(
        {path: routes[path] for path in ("/metrics", f"{PREFIX}/health")},
        Access(authenticator, policy, Limits(parts.backend), []),
    )


def machine_app(parts: ApiServices) -> App:
    return _app(machine_routes(parts))


def operator_routes(parts: ApiServices) -> dict[str, object]:
    backend = parts.backend
    store, cache, node_driver = backend.store, backend.designs, backend.services.node_driver
    health = status.HealthCheck(store, node_driver)
    planner = Planner(backend)
    page = web_page.Files()
    return {
        "/versions": status.Versions(),
        "/metrics": status.MetricsPage(store, parts.metrics),
        f"{PREFIX}/health": status.Health(health),
        f"{PREFIX}/health/extended": status.ExtendedHealth(health),
        "/ui": page,
        "/ui/{file}": page,
        f"{PREFIX}/tasks": tasks.Tasks(backend),
        f"{PREFIX}/tasks/{{task_id}}": tasks.OneTask(store),
        f"{PREFIX}/tasks/{{task_id}}/builddata": tasks.TaskBuildData(store),
        f"{PREFIX}/tasks/{{task_id}}/cancel": tasks.Cancel(store),
        f"{PREFIX}/tasks/{{task_id}}/retry": tasks.Retry(backend),
        f"{PREFIX}/plans": plans.Plans(planner, store),
        f"{PREFIX}/plans/{{plan_id}}": plans.OnePlan(planner, backend),
        f"{PREFIX}/events": tasks.Events(store),
        f"{PREFIX}/nodes": nodes.Nodes(store, node_driver, cache),
        f"{PREFIX}/nodes/{{name}}": nodes.OneNode(store),
        f"{PREFIX}/nodes/{{name}}/lock": nodes.NodeLock(store),
        f"{PREFIX}/nodes/{{name}}/hardware": nodes.NodeHardware(store),
        f"{PREFIX}/nodes/{{name}}/builddata": nodes.NodeBuildData(store),
        f"{PREFIX}/nodes/{{name}}/logs": logs.NodeLog(backend),
        f"{PREFIX}/nodes/{{name}}/console": console.Console(store),
        f"{PREFIX}/nodes/{{name}}/console/attachments/{{attachment_id}}": console.Attachment(store),
        f"{PREFIX}/nodes/{{name}}/console/input": console.Input(store),
        f"{PREFIX}/nodes/{{name}}/design": overview.NodeDesign(store, cache),
        f"{PREFIX}/nodes/{{name}}/certificate": certificates.Latest(store.certificates),
        f"{PREFIX}/nodes/{{name}}/certificates": certificates.OfNode(store.certificates),
        f"{PREFIX}/certificate-key": certificates.Key(store.certificates),
        f"{PREFIX}/overview/caller": sharing.OwnLimits(),
        f"{PREFIX}/overview/webhooks": sharing.Receivers(store),
        f"{PREFIX}/overview/nodes": overview.Nodes(store, cache),
        f"{PREFIX}/overview/nodes/{{name}}": overview.OneNode(store, cache),
        f"{PREFIX}/overview/tasks": overview.Tasks(store),
        f"{PREFIX}/overview/tasks/{{task_id}}": overview.Timeline(store),
        f"{PREFIX}/discovered": nodes.Discovered(store),
        f"{PREFIX}/nodefilter": designs.Selection(cache),
        f"{PREFIX}/validatedesign": designs.Validation(cache, node_driver),
        f"{PREFIX}/designs": designs.Uploads(cache),
        f"{PREFIX}/clusters": clusters.AllClusters(store.clusters),
        f"{PREFIX}/clusters/{{name}}": clusters.OneCluster(store.clusters),
        f"{PREFIX}/clusters/{{name}}/snapshots": clusters.ClusterSnapshots(store.clusters, store.snapshots),
        f"{PREFIX}/clusters/{{name}}/kubeconfig": clusters.Kubeconfig(store.clusters, backend.cluster_drivers),
        f"{PREFIX}/tokens": tokens.AllTokens(store.tokens),
        f"{PREFIX}/tokens/{{name}}": tokens.OneToken(store.tokens),
    }


def machine_routes(parts: ApiServices) -> dict[str, object]:
    """Each of these checks its own callers."""
    backend = parts.backend
    installs = MemberInstalls(backend.store.clusters, backend.cluster_drivers)
    shared = (backend.store.signals, backend.designs, installs, backend.services.fetch, parts.report_url)
    return {
        f"{PREFIX}/bootactions/nodes/{{name}}/files": boot_actions.Archive("file", *shared),
        f"{PREFIX}/bootactions/nodes/{{name}}/units": boot_actions.Archive("unit", *shared),
        f"{PREFIX}/bootactions/{{action_id}}": boot_actions.Report(backend.store.signals),
        **backend.services.node_driver.machine_routes(),
    }


def _app(routes: Mapping[str, object], access: Access | None = None) -> App:
    app = falcon.App(middleware=[RequestId(), access] if access else [RequestId()])
    app.req_options.strip_url_path_trailing_slash = True
    app.add_error_handler(Exception, answer_error)
    for template, resource in routes.items():
        app.add_route(template, resource)
    return app
