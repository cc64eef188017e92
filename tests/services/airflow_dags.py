"""Airflow DAGs for test_airflow.py. Run as a program, it tests the DAG that each line of its input names."""

import asyncio
import json
import os
import sys
import time
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG

from drydock.airflow.hooks import DrydockHook
from drydock.airflow.operators import DrydockOperator
from drydock.airflow.triggers import DrydockTaskTrigger


class DiesOnce(DrydockOperator):
    def execute(self, context):
        if context["ti"].try_number > 1:
            return super().execute(context)
        self._wait = lambda *_: 1 / 0
        return super().execute(context)


def await_repair(context):
    while not Path(context["dag_run"].conf["repaired"]).exists():
        time.sleep(0.05)


def one_task(name, operator=DrydockOperator, action="redeploy_nodes", **settings):
    settings = {"node_names": ["n1", "n2"], "poll_interval": 0.1, "retry_delay": timedelta(0)} | settings
    with DAG(name, schedule=None, render_template_as_native_obj=True) as dag:
        operator(task_id="work", action=action, design_ref="{{ dag_run.conf.design_ref }}", **settings)
    return dag


plain = one_task("plain", action="prepare_nodes")
dies_once = one_task("dies_once", DiesOnce, retries=1)
retried = one_task("retried", retries=1, on_retry_callback=await_repair, deferrable=True)
times_out = one_task("times_out", action="prepare_nodes", timeout=0.5)
times_out_deferred = one_task("times_out_deferred", action="prepare_nodes", timeout=0.5, deferrable=True)
applies = one_task(
    "applies",
    action="apply_plan",
    node_names=None,
    options={"plan_id": "{{ dag_run.conf.plan }}", "install_blank": True},
)
renders_none = one_task("renders_none", action="power_on_nodes", node_names="{{ none }}")


def answer(request):
    os.environ["AIRFLOW_CONN_DRYDOCK_DEFAULT"] = json.dumps({"conn_type": "drydock", **request.pop("connection")})
    match request.pop("do"):
        case "test_connection":
            from airflow.sdk import BaseHook

            hook = BaseHook.get_connection("drydock_default").get_hook()
            return [type(hook) is DrydockHook, *hook.test_connection()]
        case "kill_trigger":
            return asyncio.run(DrydockTaskTrigger("drydock_default", request["task_id"], 1, None, []).on_kill())
        case name:
            import airflow_dags
            import example_dag
            from airflow.models.renderedtifields import RenderedTaskInstanceFields

            run = (example_dag.dag if name == "example" else getattr(airflow_dags, name)).test(run_conf=request)
            last = max(run.get_task_instances(), key=lambda instance: instance.start_date or run.start_date)
            outcome = {"state": run.state, "tries": last.try_number, "returned": last.xcom_pull(last.task_id)}
            return outcome | {"rendered": RenderedTaskInstanceFields.get_templated_fields(last)}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        file = Path(request.pop("answer_file"))
        file.with_suffix(".new").write_text(json.dumps(answer(request)))
        file.with_suffix(".new").rename(file)
