"""The content of a config drive."""

from drydock.agent.orders import ConfigDrive


def drive_files(drive: ConfigDrive, token: str) -> dict[str, bytes]:
    """Return each file by its path on the drive. The service keeps only a hash of the token, so it is put in here."""
    return {path: text.replace(drive["token_mark"], token).encode() for path, text in drive["files"].items()}
