"""What an account has in one region, and what the region offers."""

import ipaddress
import os
from typing import Any

import boto3
from botocore.exceptions import WaiterError

TAG = "shared-tensor"  # on all that these commands make. They delete nothing that lacks it.
PATIENCE = {"Delay": 5, "MaxAttempts": 360}

Reply = dict[str, Any]


class Refused(Exception):
    """Bad input, found before anything was changed."""


class Failed(Exception):
    pass


def settings_of(stack: Reply) -> dict[str, str]:
    return {each["ParameterKey"]: each["ParameterValue"] for each in stack["Parameters"]}


def every(client: Any, call: str, key: str, **arguments: Any) -> list[Reply]:
    return [item for page in client.get_paginator(call).paginate(**arguments) for item in page[key]]


class Region:
    def __init__(self, name: str | None) -> None:
        session = boto3.Session(region_name=name or os.environ.get("AWS_REGION"))
        if not session.region_name:
            raise Refused("no region is set: give --region, or set AWS_REGION")
        self.name: str = session.region_name
        self.ec2, self.formation = session.client("ec2"), session.client("cloudformation")

    def images(self) -> list[Reply]:
        """Those that `image` made, the newest first."""
        reply = self.ec2.describe_images(
            Owners=["self"], Filters=[{"Name": f"tag:{TAG}", "Values": ["image"]}]
        )
        return sorted(reply["Images"], key=lambda image: image["CreationDate"], reverse=True)

    def clusters(self) -> dict[str, Reply]:
        return {
            stack["StackName"]: stack
            for stack in every(self.formation, "describe_stacks", "Stacks")
            if {"Key": TAG, "Value": "cluster"} in stack.get("Tags", [])
        }

    def cluster(self, name: str) -> Reply:
        clusters = self.clusters()
        if name not in clusters:
            raise Refused(
                f'there is no cluster "{name}" in {self.name}, which has: {", ".join(clusters) or "none"}'
            )
        return clusters[name]

    def machines(self, stack: Reply) -> list[Reply]:
        """Those that are running, by address."""
        groups = [
            output["OutputValue"] for output in stack.get("Outputs", []) if output["OutputKey"] == "Group"
        ]
        filters = [
            {"Name": "tag:aws:autoscaling:groupName", "Values": groups},
            {"Name": "instance-state-name", "Values": ["running"]},
        ]
        reservations = (
            every(self.ec2, "describe_instances", "Reservations", Filters=filters) if groups else []
        )
        found = [machine for reservation in reservations for machine in reservation["Instances"]]
        return sorted(found, key=lambda machine: ipaddress.ip_address(machine["PrivateIpAddress"]))

    def wait_for_stack(self, stack_id: str, state: str) -> None:
        try:
            self.formation.get_waiter(state).wait(StackName=stack_id, WaiterConfig=PATIENCE)
        except WaiterError as error:
            events = every(self.formation, "describe_stack_events", "StackEvents", StackName=stack_id)
            causes = [
                f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}"
                for event in reversed(events)
                if event["ResourceStatus"].endswith("_FAILED")
            ]
            raise Failed("\n".join(causes) or str(error)) from error


def choose_image(region: Region, instance_type: str) -> str:
    types = region.ec2.describe_instance_types(InstanceTypes=[instance_type])["InstanceTypes"]
    architectures = types[0]["ProcessorInfo"]["SupportedArchitectures"]
    for image in region.images():
        if image["Architecture"] in architectures:
            return str(image["ImageId"])
    flag = " --architecture arm64" if "arm64" in architectures else ""
    raise Refused(f"{region.name} has no image for {instance_type}: make one with `cluster.py image{flag}`")


def zones_that_offer(region: Region, instance_type: str) -> list[str]:
    offers = every(
        region.ec2,
        "describe_instance_type_offerings",
        "InstanceTypeOfferings",
        LocationType="availability-zone",
        Filters=[{"Name": "instance-type", "Values": [instance_type]}],
    )
    if not offers:
        raise Refused(f'{region.name} has no instance type "{instance_type}"')
    return sorted(offer["Location"] for offer in offers)


def choose_subnet(region: Region, instance_type: str, zone: str | None, subnet: str | None) -> Reply:
    """The one that is named, or else the default one of the first zone that will do."""
    zones = zones_that_offer(region, instance_type)
    which = (
        {"SubnetIds": [subnet]} if subnet else {"Filters": [{"Name": "default-for-az", "Values": ["true"]}]}
    )
    subnets: list[Reply] = region.ec2.describe_subnets(**which)["Subnets"]
    if not subnets:
        raise Refused(f"{region.name} has no default VPC: give --subnet")
    for each in sorted(subnets, key=lambda each: each["AvailabilityZone"]):
        if each["AvailabilityZone"] in zones and zone in (None, each["AvailabilityZone"]):
            return each
    raise Refused(
        f"{instance_type} is not to be had in {subnet or zone or 'a default subnet'}, but in {', '.join(zones)}"
    )


def wait_for_boot(region: Region, name: str) -> None:
    ids = [machine["InstanceId"] for machine in region.machines(region.cluster(name))]
    for first in range(0, len(ids), 100):  # the most that one call may name
        waiter = region.ec2.get_waiter("instance_status_ok")
        waiter.wait(InstanceIds=ids[first : first + 100], WaiterConfig=PATIENCE)
