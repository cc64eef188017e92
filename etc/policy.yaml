# For other rules to refer to.
#"admin_required": "role:admin or is_admin:1"

# Read tasks and the event feed.
#"physical_provisioner:read_task": "role:admin"

# Post or retry a task. The rule named like its action must pass too.
#"physical_provisioner:create_task": "role:admin"

# Cancel a task.
#"physical_provisioner:cancel_task": "role:admin"

# Purge old tasks.
#"physical_provisioner:delete_tasks": "role:admin"

# Read inventories and install logs.
#"physical_provisioner:read_build_data": "role:admin"

# Watch a node's serial console, and read its recording.
#"physical_provisioner:read_console": "role:admin"

# Type on a node's serial console, as somebody at its keyboard could.
#"physical_provisioner:write_console": "role:admin"

# List nodes, and apply a node filter to a design.
#"physical_provisioner:read_data": "role:admin"

# Read a node's effective design.
#"physical_provisioner:read_design": "role:admin"

# Read certificates of erasure, and the key that checks them.
#"physical_provisioner:read_certificate": "role:admin"

# Upload a design.
#"physical_provisioner:ingest_data": "role:admin"

# Validate a design.
#"physical_provisioner:validate_site_design": "role:admin"

# Make a plan. Reading one needs read_data.
#"physical_provisioner:create_plan": "role:admin"

# Unbind a node's name from its machine.
#"physical_provisioner:forget_node": "role:admin"

# Lock a node against every disruptive action.
#"physical_provisioner:lock_node": "role:admin"

# Lift a node's lock.
#"physical_provisioner:unlock_node": "role:admin"

# Create, list and revoke local tokens, with any role.
#"physical_provisioner:manage_tokens": "role:admin"

# Read clusters, with their members and specifications.
#"physical_provisioner:read_cluster": "role:admin"

# Get a short-lived kubeconfig with full rights in a cluster.
#"physical_provisioner:issue_kubeconfig": "role:admin"

# Read detailed health and metrics.
#"physical_provisioner:health_data": "role:admin"

# Run accept_nodes. Take the design as what deployed nodes now run,
# and touch no machine.
#"physical_provisioner:accept_nodes": "role:admin"

# Run apply_plan. Carry out a plan.
#"physical_provisioner:apply_plan": "role:admin"

# Run check_drift. Compare nodes with the design, and change nothing.
#"physical_provisioner:check_drift": "role:admin"

# Run configure_nodes. Bring nodes' hardware to their HardwareProfile,
# with the reboots that it takes.
#"physical_provisioner:configure_nodes": "role:admin"

# Run deploy_cluster. Create a cluster, or bring it to its design.
#"physical_provisioner:deploy_cluster": "role:admin"

# Run deploy_nodes. Install the nodes that are not deployed.
#"physical_provisioner:deploy_nodes": "role:admin"

# Run destroy_cluster. Release all of a cluster's members.
#"physical_provisioner:destroy_cluster": "role:admin"

# Run destroy_nodes. Erase nodes' disks.
#"physical_provisioner:destroy_nodes": "role:admin"

# Run inspect_nodes. Take nodes' inventories anew, and return the
# deployed ones to service.
#"physical_provisioner:inspect_nodes": "role:admin"

# Run power_off_nodes. Cut nodes' power.
#"physical_provisioner:power_off_nodes": "role:admin"

# Run power_on_nodes. Power nodes on.
#"physical_provisioner:power_on_nodes": "role:admin"

# Run prepare_nodes. Inspect machines, or adopt running ones.
#"physical_provisioner:prepare_nodes": "role:admin"

# Run prepare_site. Set up the site's networks, keys and repositories.
#"physical_provisioner:prepare_site": "role:admin"

# Run reboot_nodes. Cut nodes' power and restore it.
#"physical_provisioner:reboot_nodes": "role:admin"

# Run redeploy_nodes. Install nodes anew.
#"physical_provisioner:redeploy_nodes": "role:admin"

# Run relabel_nodes. Set nodes' labels in Kubernetes.
#"physical_provisioner:relabel_nodes": "role:admin"

# Run rescue_nodes. Boot nodes into the ramdisk, for a person to log
# in and repair them.
#"physical_provisioner:rescue_nodes": "role:admin"

# Run restore_cluster. Bring a cluster back from a snapshot, losing
# all that is newer.
#"physical_provisioner:restore_cluster": "role:admin"

# Run rotate_cluster_certs. Renew a cluster's certificates, keys or
# authorities.
#"physical_provisioner:rotate_cluster_certs": "role:admin"

# Run set_bmc_passwords. Change BMCs from their old or factory
# password to the design's.
#"physical_provisioner:set_bmc_passwords": "role:admin"

# Run snapshot_cluster. Store a snapshot of a cluster's data.
#"physical_provisioner:snapshot_cluster": "role:admin"

# Run unrescue_nodes. Return rescued nodes to their systems.
#"physical_provisioner:unrescue_nodes": "role:admin"

# Run upgrade_cluster. Bring a cluster to its template's version.
#"physical_provisioner:upgrade_cluster": "role:admin"

# Run validate_design. Check a design.
#"physical_provisioner:validate_design": "role:admin"

# Run verify_cluster. Check a cluster's health.
#"physical_provisioner:verify_cluster": "role:admin"

# Run verify_nodes. Check that each BMC leads to its node.
#"physical_provisioner:verify_nodes": "role:admin"

# Run verify_site. Check what the node driver needs.
#"physical_provisioner:verify_site": "role:admin"

