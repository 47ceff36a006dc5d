"""A cluster's folder on the user's machine: its key, its host file, and what ssh needs to know."""

import subprocess
from contextlib import suppress
from pathlib import Path

from region import Reply

FILES = ("hosts", "ssh_config", "known_hosts", "known_hosts.old", "key", "key.pub", ".gitignore")


def folder_of(name: str) -> Path:
    return Path(f"aws-{name}")


def remove_folder(folder: Path) -> None:
    """Whatever else the user has put there stays."""
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def make_key(folder: Path) -> str:
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", folder / "key"], check=True
    )
    return (folder / "key.pub").read_text().strip()


def ssh_config(folder: Path, machines: list[Reply]) -> str:
    """Hosts go by their private addresses, at which they reach each other, and only ssh knows the public ones.
    A host's key is filed under its instance, since a replacement may get the same address."""
    blocks = [
        f"Host {machine['PrivateIpAddress']}\n"
        f"    HostName {machine.get('PublicIpAddress', machine['PrivateIpAddress'])}\n"
        f"    HostKeyAlias {machine['InstanceId']}\n"
        for machine in machines
    ]
    place = str(folder.resolve()).replace("%", "%%")
    return "".join(blocks) + (
        "Host *\n"
        "    User admin\n"
        f'    IdentityFile "{place}/key"\n'
        "    IdentitiesOnly yes\n"
        f'    UserKnownHostsFile "{place}/known_hosts"\n'
        "    StrictHostKeyChecking accept-new\n"
    )
