"""The routes, and the two WSGI apps that serve them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import falcon

from drydock.actions.clusters.installs import MemberInstalls
from drydock.actions.images import ImageVersions
from drydock.actions.plans.planner import Planner
from drydock.api import boot_actions, clusters, designs, nodes, overview, plans, status, tasks, tokens, web_page
from drydock.api.access import Access, RequestId
from drydock.api.authentication import Authenticator
from drydock.api.errors import answer_error
from drydock.api.openapi import Description
from drydock.api.policy import Policy
from drydock.api.views import PREFIX
from drydock.design.cache import DesignCache
from drydock.drivers.cluster.interface import ClusterDriver
from drydock.drivers.node.interface import NodeDriver
from drydock.metrics import Metrics
from drydock.store.store import Store

App = falcon.App[falcon.Request, falcon.Response]


@dataclass(frozen=True, slots=True)
class ApiServices:
    store: Store
    designs: DesignCache
    node_driver: NodeDriver
    metrics: Metrics
    fetch: Callable[[str], bytes]
    report_url: str
    cluster_drivers: Mapping[str, ClusterDriver]
    images: ImageVersions


def operator_app(parts: ApiServices, authenticator: Authenticator, policy: Policy) -> App:
    for_machines = machine_routes(parts)
    access = Access(authenticator, policy, self_guarding=list(for_machines.values()))
    routes = {**operator_routes(parts), **for_machines}
    return _app({**routes, "/openapi.json": Description(routes)}, access)


def monitoring_app(parts: ApiServices, authenticator: Authenticator, policy: Policy) -> App:
    routes = operator_routes(parts)
    return _app({path: routes[path] for path in ("/metrics", f"{PREFIX}/health")}, Access(authenticator, policy, []))


def machine_app(parts: ApiServices) -> App:
    return _app(machine_routes(parts))


def operator_routes(parts: ApiServices) -> dict[str, object]:
    store, cache = parts.store, parts.designs
    health = status.HealthCheck(store, parts.node_driver)
    planner = Planner(cache, store, parts.images.current)
    page = web_page.Files()
    return {
        "/versions": status.Versions(),
        "/metrics": status.MetricsPage(store, parts.metrics),
        f"{PREFIX}/health": status.Health(health),
        f"{PREFIX}/health/extended": status.ExtendedHealth(health),
        "/ui": page,
        "/ui/{file}": page,
        f"{PREFIX}/tasks": tasks.Tasks(store, planner, parts.images),
        f"{PREFIX}/tasks/{{task_id}}": tasks.OneTask(store),
        f"{PREFIX}/tasks/{{task_id}}/builddata": tasks.TaskBuildData(store),
        f"{PREFIX}/tasks/{{task_id}}/cancel": tasks.Cancel(store),
        f"{PREFIX}/tasks/{{task_id}}/retry": tasks.Retry(store),
        f"{PREFIX}/plans": plans.Plans(planner, store),
        f"{PREFIX}/plans/{{plan_id}}": plans.OnePlan(store),
        f"{PREFIX}/events": tasks.Events(store),
        f"{PREFIX}/nodes": nodes.Nodes(store, parts.node_driver, cache),
        f"{PREFIX}/nodes/{{name}}": nodes.OneNode(store),
        f"{PREFIX}/nodes/{{name}}/lock": nodes.NodeLock(store),
        f"{PREFIX}/nodes/{{name}}/builddata": nodes.NodeBuildData(store),
        f"{PREFIX}/nodes/{{name}}/design": overview.NodeDesign(store, cache),
        f"{PREFIX}/overview/nodes": overview.Nodes(store, cache),
        f"{PREFIX}/overview/tasks": overview.Tasks(store),
        f"{PREFIX}/overview/tasks/{{task_id}}": overview.Timeline(store),
        f"{PREFIX}/discovered": nodes.Discovered(store),
        f"{PREFIX}/nodefilter": designs.Selection(cache),
        f"{PREFIX}/validatedesign": designs.Validation(cache, parts.node_driver),
        f"{PREFIX}/designs": designs.Uploads(cache),
        f"{PREFIX}/clusters": clusters.AllClusters(store.clusters),
        f"{PREFIX}/clusters/{{name}}": clusters.OneCluster(store.clusters),
        f"{PREFIX}/clusters/{{name}}/kubeconfig": clusters.Kubeconfig(store.clusters, parts.cluster_drivers),
        f"{PREFIX}/tokens": tokens.AllTokens(store.tokens),
        f"{PREFIX}/tokens/{{name}}": tokens.OneToken(store.tokens),
    }


def machine_routes(parts: ApiServices) -> dict[str, object]:
    """Each of these checks its own callers."""
    installs = MemberInstalls(parts.store.clusters, parts.cluster_drivers)
    shared = (parts.store.signals, parts.designs, installs, parts.fetch, parts.report_url)
    return {
        f"{PREFIX}/bootactions/nodes/{{name}}/files": boot_actions.Archive("file", *shared),
        f"{PREFIX}/bootactions/nodes/{{name}}/units": boot_actions.Archive("unit", *shared),
        f"{PREFIX}/bootactions/{{action_id}}": boot_actions.Report(parts.store.signals),
        **parts.node_driver.machine_routes(),
    }


def _app(routes: Mapping[str, object], access: Access | None = None) -> App:
    app = falcon.App(middleware=[RequestId(), access] if access else [RequestId()])
    app.req_options.strip_url_path_trailing_slash = True
    app.add_error_handler(Exception, answer_error)
    for template, resource in routes.items():
        app.add_route(template, resource)
    return app
