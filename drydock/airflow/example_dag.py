"""An Airflow DAG that deploys a site. Copy it to the DAG folder, and trigger it with a `design_ref`."""

from datetime import timedelta

from airflow.sdk import DAG, Param

from drydock.airflow.operators import DrydockOperator

with DAG(
    "drydock_deploy_site",
    schedule=None,
    params={"design_ref": Param("file:///srv/site.yaml", type="string")},
    default_args={"design_ref": "{{ params.design_ref }}", "retries": 1, "retry_delay": timedelta(minutes=1)},
    # So that `node_names` below is rendered as a list.
    render_template_as_native_obj=True,
) as dag:
    verify_site = DrydockOperator(task_id="verify_site", action="verify_site")
    prepare_site = DrydockOperator(task_id="prepare_site", action="prepare_site")
    prepare_nodes = DrydockOperator(task_id="prepare_nodes", action="prepare_nodes", allow_partial_success=True)
    deploy_nodes = DrydockOperator(
        task_id="deploy_nodes",
        action="deploy_nodes",
        node_names="{{ ti.xcom_pull(task_ids='prepare_nodes')['successes'] }}",
        deferrable=True,
    )
    verify_site >> prepare_site >> prepare_nodes >> deploy_nodes
