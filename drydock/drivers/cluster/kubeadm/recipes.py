"""The order of the kubeadm engine's steps for each job."""

from drydock.drivers.cluster.interface import JOIN, LEAVE, VERIFY
from drydock.drivers.cluster.kubeadm import checks, joining, leaving, upkeep
from drydock.drivers.cluster.kubeadm.options import JOB_TIMEOUT
from drydock.drivers.cluster.kubeadm.session import Steps
from drydock.drivers.steps import Recipe, Step

CHECK, PROVISION, ADDONS, CONFIGURE = "check_node", "provision_node", "apply_addons", "configure_node"
SNAPSHOT, UPGRADE, CATCH_UP, AWAIT = "snapshot_etcd", "upgrade_node", "upgrade_addons", "await_control_plane"
RENEW, TRUST, SIGN, RECORD_KEY = "renew_certificates", "trust_next_key", "sign_with_next_key", "record_next_key"
_FEW_TRIES = 4


def recipes(step: Steps) -> dict[str, Recipe]:
    def with_jobs(*steps: Step, disrupts: bool = True) -> Recipe:
        return Recipe(steps, (step(checks.stop_jobs, tries=_FEW_TRIES),), disrupts)

    preflight, quorum = step(checks.preflight, tries=_FEW_TRIES), step(checks.check_quorum)
    well, certificates = step(checks.await_control_plane, "await_ready"), step(checks.check_certificates)
    drain = step(leaving.drain_node)
    return {
        CHECK: Recipe((preflight,)),
        PROVISION: Recipe((preflight,)),
        JOIN: with_jobs(
            preflight,
            step(joining.clear_remains),
            step(joining.install_packages, JOB_TIMEOUT),
            step(joining.grant_token),
            step(joining.run_kubeadm, JOB_TIMEOUT),
            well,
            step(joining.revoke_token),
            certificates,
        ),
        ADDONS: Recipe((step(joining.apply_addons, JOB_TIMEOUT, tries=12),)),
        CONFIGURE: Recipe((step(joining.label_node), step(checks.await_ready), well)),
        LEAVE: with_jobs(
            step(leaving.look_at_node, tries=_FEW_TRIES),
            step(leaving.check_removal),
            drain,
            step(leaving.remove_from_etcd),
            step(leaving.reset_node, JOB_TIMEOUT),
            step(leaving.delete_node),
        ),
        VERIFY: Recipe(
            (
                preflight,
                # Expired certificates would fail the later checks, and with a less useful message.
                step(checks.check_certificates, tries=_FEW_TRIES),
                step(checks.check_control_plane, tries=_FEW_TRIES),
                step(checks.check_node, tries=_FEW_TRIES),
            )
        ),
        SNAPSHOT: with_jobs(preflight, step(upkeep.snapshot_etcd, JOB_TIMEOUT), disrupts=False),
        UPGRADE: with_jobs(
            preflight,
            quorum,
            step(upkeep.upgrade_with_kubeadm, JOB_TIMEOUT),
            step(upkeep.record_template),
            drain,
            step(upkeep.upgrade_kubelet, JOB_TIMEOUT),
            step(upkeep.await_new_kubelet, "await_ready"),
            well,
            step(leaving.uncordon_node),
            certificates,
            step(upkeep.record_version),
        ),
        CATCH_UP: with_jobs(preflight, quorum, step(upkeep.upgrade_with_kubeadm, JOB_TIMEOUT), well),
        AWAIT: Recipe((well,)),
        RENEW: with_jobs(
            preflight,
            step(upkeep.check_renewal),
            step(upkeep.renew_certificates, JOB_TIMEOUT),
            step(upkeep.await_renewal, "await_ready"),
            certificates,
        ),
        TRUST: with_jobs(preflight, step(upkeep.trust_next_key, JOB_TIMEOUT), well),
        SIGN: with_jobs(preflight, step(upkeep.sign_with_next_key, JOB_TIMEOUT), well),
        RECORD_KEY: Recipe((step(upkeep.record_next_key),)),
    }
