"""An Airflow provider. Airflow calls `provider_info` as it starts, so this file imports nothing."""


def provider_info() -> dict[str, object]:
    return {
        "package-name": "drydock-metal",
        "name": "Drydock",
        "description": "Provision bare-metal machines with Drydock.",
        "connection-types": [{"connection-type": "drydock", "hook-class-name": "drydock.airflow.hooks.DrydockHook"}],
    }
