from io import StringIO

from rich.console import Console

from drydock.cli.progress import Progress


def test_a_long_message_leaves_room_for_the_nodes_name_and_result():
    console = Console(file=StringIO(), force_terminal=True, width=80, height=24, _environ={"TERM": "xterm"})
    event = {"context_type": "node", "task_id": "child", "context": "rack1-node3", "message": "a long cause " * 30}
    with Progress(console, "deploy_nodes", ["rack1-node3"]) as progress:
        progress.update({"task_id": "root", "result": {"successes": [], "failures": ["rack1-node3"]}}, [event])
    assert all(part in console.file.getvalue() for part in ("rack1-node3", "FAILED", "a long cause"))
