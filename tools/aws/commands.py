"""The commands of cluster.py. Each one's docstring is its help."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from botocore.exceptions import ClientError

from folder import FILES, folder_of, make_key, remove_folder, ssh_config
from region import TAG, Failed, Refused, Region, choose_image, choose_subnet, settings_of, wait_for_boot

HERE = Path(__file__).resolve().parent


def say(text: str) -> None:
    print(text, file=sys.stderr)


def need_program(name: str, package: str) -> None:
    if not shutil.which(name):
        raise Refused(f"this needs {name}: apt-get install {package}")


def image(region: Region, given: argparse.Namespace) -> None:
    """build an image of the commit that is checked out"""
    need_program("packer", "packer")
    with tempfile.NamedTemporaryFile(suffix=".tar.gz") as source:
        subprocess.run(["git", "-C", HERE.parents[1], "archive", "-o", source.name, "HEAD"], check=True)
        variables = {
            "region": region.name,
            "source_archive": source.name,
            "allow": given.allow,
            "architecture": given.architecture,
            "subnet": given.subnet or "",
        }
        flags = [f"-var={name}={value}" for name, value in variables.items()]
        with subprocess.Popen(["packer", "build", *flags, HERE / "image.pkr.hcl"]) as packer:
            while packer.returncode is None:
                with suppress(KeyboardInterrupt):  # Packer has had it too, and must finish clearing up
                    packer.wait()
    if packer.returncode:
        raise Failed("Packer made no image")


def up(region: Region, given: argparse.Namespace) -> None:
    """start machines, and write their host file"""
    folder = folder_of(given.name)
    need_program("ssh-keygen", "openssh-client")
    if given.name in region.clusters():
        raise Refused(f'the cluster "{given.name}" is already there: choose another name, or take it down')
    if any((folder / name).exists() for name in FILES):
        raise Refused(f"{folder} holds the files of another cluster: choose another name, or remove it")
    end = given.hours and datetime.now(UTC) + timedelta(hours=given.hours)
    subnet = choose_subnet(region, given.type, given.zone, given.subnet)
    parameters = {
        "Network": subnet["VpcId"],
        "Subnet": subnet["SubnetId"],
        "Image": given.image or choose_image(region, given.type),
        "Count": given.count,
        "InstanceType": given.type,
        "Market": "spot" if given.spot else "on-demand",
        "Allow": given.allow,
        "DiskGiB": given.disk,
        "EndTime": f"{end:%Y-%m-%dT%H:%M:%SZ}" if end else "never",
        "PublicKey": make_key(folder),
    }
    try:
        stack_id = region.formation.create_stack(
            StackName=given.name,
            TemplateBody=(HERE / "cluster.yaml").read_text(),
            Parameters=[
                {"ParameterKey": key, "ParameterValue": str(value)} for key, value in parameters.items()
            ],
            Tags=[{"Key": TAG, "Value": "cluster"}],
        )["StackId"]
    except ClientError:
        remove_folder(folder)
        raise
    say(
        f"Starting {given.count} {given.type} in {subnet['AvailabilityZone']}. Whatever happens next, this ends them:"
    )
    say(f"    {sys.argv[0]} down {given.name} --region {region.name}")
    region.wait_for_stack(stack_id, "stack_create_complete")
    wait_for_boot(region, given.name)
    hosts(region, given)


def hosts(region: Region, given: argparse.Namespace) -> None:
    """write the host file again, as after a spot machine was replaced"""
    stack, folder = region.cluster(given.name), folder_of(given.name)
    if not (folder / "key").exists():
        raise Refused(f"there is no {folder / 'key'}: run this in the folder where the cluster was started")
    machines = region.machines(stack)
    if not machines:
        raise Failed(f'no machine of "{given.name}" is running; its stack is {stack["StackStatus"]}')
    (folder / "hosts").write_text(
        "".join(f"{each['PrivateIpAddress']} slots={given.slots}\n" for each in machines)
    )
    (folder / "ssh_config").write_text(ssh_config(folder, machines))
    if not all("PublicIpAddress" in each for each in machines):
        say("Some machines have no public address, so ssh will try their private one.")
    say(f"{len(machines)} of {settings_of(stack)['Count']} machines are running. Next:")
    print(
        f"stbench run impulse --set run.backend=tcp --hostfile {folder}/hosts --ssh 'ssh -F {folder}/ssh_config'"
    )


def show(region: Region, given: argparse.Namespace) -> None:
    """show all that these commands have left in the region"""
    for name, stack in region.clusters().items():
        settings = settings_of(stack)
        print(
            f"cluster {name}: {len(region.machines(stack))} of {settings['Count']} {settings['Market']} "
            f"{settings['InstanceType']} running, {stack['StackStatus']}, ends {settings['EndTime']}"
        )
    for each in region.images():
        print(f"image {each['ImageId']}: {each['Name']}")


def down(region: Region, given: argparse.Namespace) -> None:
    """delete a cluster: its machines, disks, security group and key"""
    stack, folder = region.cluster(given.name), folder_of(given.name)
    region.formation.delete_stack(StackName=stack["StackId"])
    region.wait_for_stack(stack["StackId"], "stack_delete_complete")
    with suppress(FileNotFoundError):  # the folder could be that of a namesake in another region
        if (folder / "key.pub").read_text().strip() == settings_of(stack)["PublicKey"]:
            remove_folder(folder)
    say(f'"{given.name}" is gone.' + (" Images stay until `delete-images`." if region.images() else ""))


def delete_images(region: Region, given: argparse.Namespace) -> None:
    """delete the images that no cluster uses, and their snapshots"""
    users = {settings_of(stack)["Image"]: name for name, stack in region.clusters().items()}
    for each in region.images():
        if each["ImageId"] in users:
            say(f'Kept {each["ImageId"]}, which the cluster "{users[each["ImageId"]]}" uses.')
            continue
        region.ec2.deregister_image(ImageId=each["ImageId"])
        for disk in each["BlockDeviceMappings"]:
            if "Ebs" in disk:
                region.ec2.delete_snapshot(SnapshotId=disk["Ebs"]["SnapshotId"])
        say(f"Deleted {each['ImageId']}.")
