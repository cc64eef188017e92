"""The kubeadm driver's steps for each job. Running tasks are stored with these names, so they must not change."""

from functools import partial

from drydock.drivers.cluster.interface import JOIN, LEAVE, VERIFY
from drydock.drivers.cluster.kubeadm import (
    authorities,
    checks,
    joining,
    labelling,
    leaving,
    preflight,
    restoring,
    snapshots,
    upkeep,
    virtual_ip,
)
from drydock.drivers.cluster.kubeadm.options import JOB_TIMEOUT
from drydock.drivers.cluster.kubeadm.session import StepFactory
from drydock.drivers.steps import Recipe, Step

CHECK, PROVISION, ADDONS, CONFIGURE = "check_node", "provision_node", "apply_addons", "configure_node"
SNAPSHOT, UPGRADE, CATCH_UP, AWAIT = "snapshot_etcd", "upgrade_node", "upgrade_addons", "await_control_plane"
RENEW, TRUST, SIGN, RECORD_KEY = "renew_certificates", "trust_next_key", "sign_with_next_key", "record_next_key"
TRUST_BOTH, REISSUE, DROP_OLD = "trust_next_authorities", "reissue_certificates", "drop_old_authorities"
BEGIN_REISSUING, BEGIN_DROPPING, END_ROTATION = "begin_reissuing", "begin_dropping", "end_rotation"
BACK_UP, CONFIRM_LOSS, STAGE, RETIRE = "store_snapshot", "confirm_lost_quorum", "stage_snapshot", "reset_control_plane"
RECONNECT, ALIGN = "reconnect_kubelet", "align_with_members"
_FEW_TRIES = 4


def recipes(step: StepFactory, snapshots_kept: int) -> dict[str, Recipe]:
    def with_jobs(*steps: Step, disrupts: bool = True) -> Recipe:
        return Recipe(steps, (step("stop_jobs", checks.stop_jobs, tries=_FEW_TRIES),), disrupts)

    fit = step("preflight", preflight.preflight, tries=_FEW_TRIES)
    quorum = step("check_quorum", checks.check_quorum)
    healthy = step("await_control_plane", checks.await_control_plane, "await_ready")
    certificates = step("check_certificates", checks.check_certificates)
    reach = step("reach_node", restoring.reach_node, tries=_FEW_TRIES)
    snapshot = (
        step("snapshot_etcd", snapshots.snapshot_etcd, JOB_TIMEOUT),
        step("pack_snapshot", snapshots.pack_snapshot, JOB_TIMEOUT),
        step("fetch_snapshot", snapshots.fetch_snapshot),
        step("keep_snapshot", partial(snapshots.keep_snapshot, most=snapshots_kept), JOB_TIMEOUT),
        step("remove_copy", snapshots.remove_copy),
    )
    return {
        CHECK: Recipe((fit,)),
        PROVISION: Recipe((fit, step("check_runtime", preflight.check_runtime_to_come, tries=_FEW_TRIES))),
        JOIN: with_jobs(
            fit,
            step("check_families", preflight.check_families),
            step("clear_remains", joining.clear_remains),
            step("install_packages", joining.install_packages, JOB_TIMEOUT),
            step("check_runtime", preflight.check_runtime),
            step("join_virtual_ip", virtual_ip.join_holders),
            step("place_data", restoring.place_data, JOB_TIMEOUT),
            step("grant_token", joining.grant_token),
            step("run_kubeadm", joining.run_kubeadm, JOB_TIMEOUT),
            healthy,
            step("revoke_token", joining.revoke_token),
            certificates,
        ),
        ADDONS: Recipe((step("apply_addons", joining.apply_addons, JOB_TIMEOUT, tries=12),)),
        CONFIGURE: Recipe(
            (
                step("label_node", labelling.label_node),
                step("hold_virtual_ip", virtual_ip.refresh),
                step("await_ready", checks.await_ready),
                healthy,
                step("check_virtual_ip", virtual_ip.check),
            )
        ),
        LEAVE: with_jobs(
            step("look_at_node", leaving.look_at_node, tries=_FEW_TRIES),
            step("check_removal", leaving.check_removal),
            step("drain_node", partial(leaving.drain_node, for_good=True)),
            step("leave_virtual_ip", virtual_ip.leave_holders),
            step("remove_from_etcd", leaving.remove_from_etcd),
            step("reset_node", leaving.reset_node, JOB_TIMEOUT),
            step("delete_node", leaving.delete_node),
        ),
        VERIFY: Recipe(
            (
                fit,
                # Expired certificates would fail the later checks, and with a less useful message.
                step("check_certificates", checks.check_certificates, tries=_FEW_TRIES),
                step("check_control_plane", checks.check_control_plane, tries=_FEW_TRIES),
                step("check_virtual_ip", virtual_ip.check, tries=_FEW_TRIES),
                step("check_node", checks.check_node, tries=_FEW_TRIES),
            )
        ),
        SNAPSHOT: with_jobs(fit, *snapshot, disrupts=False),
        BACK_UP: with_jobs(step("choose_source", snapshots.choose_source, tries=_FEW_TRIES), *snapshot, disrupts=False),
        CONFIRM_LOSS: Recipe((reach, step(CONFIRM_LOSS, restoring.confirm_loss))),
        STAGE: with_jobs(
            fit,
            step("check_families", preflight.check_families),
            step("provide_runtime", restoring.provide_runtime, JOB_TIMEOUT),
            step("send_snapshot", restoring.send_snapshot),
            step("unpack_snapshot", restoring.unpack_snapshot, JOB_TIMEOUT),
        ),
        RETIRE: with_jobs(
            reach,
            step("give_up_vote", restoring.give_up_vote),
            step("set_data_aside", restoring.set_data_aside, JOB_TIMEOUT),
        ),
        RECONNECT: with_jobs(fit, step(RECONNECT, restoring.reconnect_kubelet, JOB_TIMEOUT)),
        ALIGN: Recipe((step(ALIGN, restoring.align_with_members),)),
        UPGRADE: with_jobs(
            fit,
            quorum,
            step("upgrade_with_kubeadm", upkeep.upgrade_with_kubeadm, JOB_TIMEOUT),
            step("record_template", upkeep.record_template),
            step("drain_node", leaving.drain_node),
            step("upgrade_kubelet", upkeep.upgrade_kubelet, JOB_TIMEOUT),
            step("await_new_kubelet", upkeep.await_new_kubelet, "await_ready"),
            healthy,
            step("uncordon_node", leaving.uncordon_node),
            certificates,
            step("record_version", upkeep.record_version),
        ),
        CATCH_UP: with_jobs(
            fit, quorum, step("upgrade_with_kubeadm", upkeep.upgrade_with_kubeadm, JOB_TIMEOUT), healthy
        ),
        AWAIT: Recipe((healthy,)),
        RENEW: with_jobs(
            fit,
            step("check_renewal", upkeep.check_renewal),
            step("renew_certificates", upkeep.renew_certificates, JOB_TIMEOUT),
            step("await_renewal", upkeep.await_renewal, "await_ready"),
            certificates,
        ),
        TRUST: with_jobs(fit, step("trust_next_key", upkeep.trust_next_key, JOB_TIMEOUT), healthy),
        SIGN: with_jobs(fit, step("sign_with_next_key", upkeep.sign_with_next_key, JOB_TIMEOUT), healthy),
        RECORD_KEY: Recipe((step("record_next_key", upkeep.record_next_key),)),
        TRUST_BOTH: with_jobs(fit, quorum, step(TRUST_BOTH, authorities.install_authorities, JOB_TIMEOUT), healthy),
        BEGIN_REISSUING: Recipe((step(BEGIN_REISSUING, authorities.begin_reissuing),)),
        REISSUE: with_jobs(
            fit, quorum, step(REISSUE, authorities.reissue_certificates, JOB_TIMEOUT), healthy, certificates
        ),
        BEGIN_DROPPING: Recipe((step(BEGIN_DROPPING, authorities.begin_dropping),)),
        DROP_OLD: with_jobs(
            fit,
            quorum,
            step(DROP_OLD, authorities.install_authorities, JOB_TIMEOUT),
            healthy,
            step("check_dropped", authorities.check_dropped),
        ),
        END_ROTATION: Recipe((step(END_ROTATION, authorities.end_rotation),)),
    }
