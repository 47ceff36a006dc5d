"""The template under cfn-lint, and cluster.py against moto. No test contacts a machine that moto invents."""

import base64
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import boto3
import cfnlint
import pytest
from botocore.stub import Stubber

import cluster
from region import Failed, Region

UP = "up lab --count 3 --allow 203.0.113.7"


def run(line):
    try:
        return cluster.main(line.split())
    except SystemExit as refusal:
        return refusal.code


@pytest.fixture
def ec2():
    return boto3.client("ec2", "eu-west-1")


def make_image(ec2, architecture="x86_64", tags=({"Key": "shared-tensor", "Value": "image"},)):
    """As Packer does."""
    (debian,) = (
        each
        for each in ec2.describe_images(Owners=["136693071363"])["Images"]
        if each["Architecture"] == architecture
    )
    builder = ec2.run_instances(ImageId=debian["ImageId"], MinCount=1, MaxCount=1)["Instances"][0][
        "InstanceId"
    ]
    image = ec2.create_image(InstanceId=builder, Name=f"image-of-{builder}")["ImageId"]
    ec2.create_tags(Resources=[image], Tags=list(tags))
    ec2.terminate_instances(InstanceIds=[builder])
    return image


def running(ec2):
    reply = ec2.describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["running"]}])
    return [machine for reservation in reply["Reservations"] for machine in reservation["Instances"]]


def launch_data(ec2):
    (template,) = ec2.describe_launch_templates()["LaunchTemplates"]
    versions = ec2.describe_launch_template_versions(LaunchTemplateId=template["LaunchTemplateId"])
    return versions["LaunchTemplateVersions"][0]["LaunchTemplateData"]


def ssh_settings(host):
    """-G only prints what ssh would do."""
    lines = subprocess.check_output(
        ["ssh", "-G", "-T", "-F", "aws-lab/ssh_config", host], text=True
    ).splitlines()
    return dict(line.split(" ", 1) for line in lines)


def test_the_template_passes_cfn_lint():
    assert (
        cfnlint.lint((Path(cluster.__file__).parent / "cluster.yaml").read_text(), regions=["eu-west-1"])
        == []
    )


def test_from_an_image_to_a_host_file_and_back_to_nothing(ec2, capsys):
    image = make_image(ec2)
    make_image(ec2, "arm64")
    foreign = make_image(ec2, tags=[{"Key": "owner", "Value": "another"}])
    snapshots = len(ec2.describe_snapshots()["Snapshots"])
    assert run(f"{UP} --slots 2") == 0
    machines = running(ec2)
    assert [(each["ImageId"], each["InstanceType"]) for each in machines] == [(image, "c6i.large")] * 3
    assert not launch_data(ec2).get("InstanceMarketOptions")
    assert sorted(Path("aws-lab/hosts").read_text().splitlines()) == sorted(
        f"{each['PrivateIpAddress']} slots=2" for each in machines
    )
    for each in machines:
        settings = ssh_settings(each["PrivateIpAddress"])
        assert (settings["hostname"], settings["user"]) == (each["PublicIpAddress"], "admin")
        assert Path(settings["identityfile"]).samefile("aws-lab/key")

    assert run("delete-images") == 0
    capsys.readouterr()
    assert run("list") == 0
    listed = capsys.readouterr().out.splitlines()
    assert listed[0] == "cluster lab: 3 of 3 on-demand c6i.large running, CREATE_COMPLETE, ends never"
    assert [line.split(":")[0] for line in listed[1:]] == [f"image {image}"]

    assert [run("down lab"), run("delete-images"), run("list")] == [0, 0, 0]
    assert capsys.readouterr().out == ""
    assert running(ec2) == os.listdir() == ec2.describe_launch_templates()["LaunchTemplates"] == []
    assert [each["ImageId"] for each in ec2.describe_images(Owners=["self"])["Images"]] == [foreign]
    assert len(ec2.describe_snapshots()["Snapshots"]) == snapshots - 2
    assert [group["GroupName"] for group in ec2.describe_security_groups()["SecurityGroups"]] == ["default"]


def test_spot_machines_are_closed_to_outsiders_and_end_on_time(ec2):
    make_image(ec2)
    image = make_image(ec2, "arm64")
    assert run(f"{UP} --spot --hours 2 --type c6g.large") == 0
    data = launch_data(ec2)
    assert (data["ImageId"], data["InstanceMarketOptions"]) == (image, {"MarketType": "spot"})
    assert Path("aws-lab/key.pub").read_text().strip() in base64.b64decode(data["UserData"]).decode()
    (group,) = ec2.describe_security_groups(GroupIds=data["SecurityGroupIds"])["SecurityGroups"]
    ways_in = {
        (
            rule["IpProtocol"],
            rule.get("FromPort"),
            rule.get("ToPort"),
            source.get("CidrIp") or source["GroupId"],
        )
        for rule in group["IpPermissions"]
        for source in rule["IpRanges"] + rule["Ipv6Ranges"] + rule["UserIdGroupPairs"]
    }
    assert ways_in == {("tcp", 22, 22, "203.0.113.7/32"), ("-1", None, None, group["GroupId"])}
    scaling = boto3.client("autoscaling", "eu-west-1")
    (end,) = scaling.describe_scheduled_actions()["ScheduledUpdateGroupActions"]
    assert end["DesiredCapacity"] == 0
    assert timedelta(hours=1.5) < end["StartTime"] - datetime.now(UTC) <= timedelta(hours=2)


def test_hosts_follows_a_replacement_and_leaves_out_other_clusters(ec2):
    make_image(ec2)
    assert run(UP) == 0
    lost = running(ec2)[0]
    scaling = boto3.client("autoscaling", "eu-west-1")
    scaling.terminate_instance_in_auto_scaling_group(
        InstanceId=lost["InstanceId"], ShouldDecrementDesiredCapacity=False
    )
    expected = sorted(each["InstanceId"] for each in running(ec2))
    assert len(expected) == 3
    assert [run(UP.replace("lab", "other")), run("hosts lab")] == [0, 0]
    listed = Path("aws-lab/hosts").read_text().split()[::2]
    assert sorted(ssh_settings(host)["hostkeyalias"] for host in listed) == expected


def test_machines_in_a_private_subnet_are_reached_at_their_private_addresses(ec2, capsys):
    make_image(ec2)
    network = ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=network, CidrBlock="10.1.2.0/24", AvailabilityZone="eu-west-1b")[
        "Subnet"
    ]
    assert run(f"up lab --count 1 --allow 10.1.0.0/24 --subnet {subnet['SubnetId']}") == 0
    assert "no public address" in capsys.readouterr().err
    host = Path("aws-lab/hosts").read_text().split()[0]
    assert host.startswith("10.1.2.")
    assert ssh_settings(host)["hostname"] == host


def test_what_is_not_the_clusters_is_kept(ec2, capsys):
    make_image(ec2)
    formation = boto3.client("cloudformation", "eu-west-1")
    formation.create_stack(
        StackName="shop", TemplateBody='{"Resources": {"It": {"Type": "AWS::EC2::InternetGateway"}}}'
    )
    assert run(UP) == 0
    key = Path("aws-lab/key").read_text()
    Path("aws-lab/notes").write_text("mine")
    for line, status, words in [
        ("down shop", 2, 'no cluster "shop" in eu-west-1, which has: lab'),
        (UP.replace("lab", "shop"), 1, "already exists"),
        (UP, 2, "is already there"),
        (f"{UP} --region eu-west-2", 2, "holds the files of another cluster"),
    ]:
        assert run(line) == status
        assert words in capsys.readouterr().err
    assert Path("aws-lab/key").read_text() == key
    assert run("down lab") == 0
    assert [str(path) for path in sorted(Path().rglob("*"))] == ["aws-lab", "aws-lab/notes"]
    assert formation.describe_stacks(StackName="shop")["Stacks"][0]["StackStatus"] == "CREATE_COMPLETE"


def test_bad_input_starts_nothing(capsys, monkeypatch):
    for line, words in [
        (f"{UP} --allow 0.0.0.0/0", "would let outsiders in"),
        (f"{UP} --allow 192.168.1.20", "is private"),
        (f"{UP} --allow 203.0.113.7/24", "has host bits set"),
        (f"{UP} --count 0", "not a whole number from 1 to 4000"),
        (f"{UP} --hours nan", "not a number from"),
        (f"{UP} --type c6i.lrage", 'no instance type "c6i.lrage"'),
        (f"{UP} --zone eu-west-1z", "eu-west-1z, but in eu-west-1a"),
        (f"{UP} --type c6g.large", "`cluster.py image --architecture arm64`"),
        ("down ../lab", "a name is a letter"),
        ("hosts lab", "which has: none"),
    ]:
        assert run(line) == 2
        assert words in capsys.readouterr().err
    assert Region(None).clusters() == {}
    assert os.listdir() == []
    monkeypatch.delenv("AWS_REGION")
    assert run(UP) == 2
    assert "no region is set" in capsys.readouterr().err


def test_a_failed_stack_gives_its_cause():
    """moto's stacks never fail, so these replies are scripted."""
    region, now = Region(None), datetime.now(UTC)
    stack = {"StackName": "lab", "CreationTime": now, "StackStatus": "ROLLBACK_COMPLETE"}
    event = {
        "StackId": "lab",
        "EventId": "1",
        "StackName": "lab",
        "Timestamp": now,
        "LogicalResourceId": "Machines",
    }
    events = [
        event | {"ResourceStatus": "DELETE_COMPLETE"},
        event | {"ResourceStatus": "CREATE_FAILED", "ResourceStatusReason": "no spot capacity"},
    ]
    with Stubber(region.formation) as script:
        script.add_response("describe_stacks", {"Stacks": [stack]})
        script.add_response("describe_stack_events", {"StackEvents": events})
        with pytest.raises(Failed, match=r"^Machines: no spot capacity$"):
            region.wait_for_stack("lab", "stack_create_complete")
