AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Equal machines for shared-tensor. They reach each other on any port, and all else that comes in
  is ssh from one range of addresses.

Parameters:
  Image:
    Type: AWS::EC2::Image::Id
    Description: An image from image.pkr.hcl
  Count:
    Type: Number
    MinValue: 1
    MaxValue: 4000
  InstanceType:
    Type: String
  Network:
    Type: AWS::EC2::VPC::Id
  Subnet:
    Type: AWS::EC2::Subnet::Id
    Description: One of that network's, in a zone that offers the instance type
  Market:
    Type: String
    AllowedValues: [on-demand, spot]
    Default: on-demand
  Allow:
    Type: String
    Description: Who may log in, such as 203.0.113.7/32
    AllowedPattern: '^(\d{1,3}\.){3}\d{1,3}/(1[6-9]|2\d|3[0-2])$'
    ConstraintDescription: must be an IPv4 range no wider than /16
  PublicKey:
    Type: String
    Description: The ssh key of the user admin, without its comment
    AllowedPattern: '^[a-z0-9@.-]+ [A-Za-z0-9+/=]+$'
  DiskGiB:
    Type: Number
    MinValue: 8
    Default: 16
  EndTime:
    Type: String
    Description: When the machines are terminated, as YYYY-MM-DDThh:mm:ssZ
    Default: never

Conditions:
  IsSpot: !Equals [!Ref Market, spot]
  Ends: !Not [!Equals [!Ref EndTime, never]]

Resources:
  Members:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: shared-tensor members
      VpcId: !Ref Network
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: !Ref Allow}

  AmongMembers:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !GetAtt Members.GroupId
      SourceSecurityGroupId: !GetAtt Members.GroupId
      IpProtocol: "-1"

  # It has no role, so a machine holds no AWS credentials.
  Machine:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref Image
        InstanceType: !Ref InstanceType
        InstanceMarketOptions: !If [IsSpot, {MarketType: spot}, !Ref AWS::NoValue]
        SecurityGroupIds: [!GetAtt Members.GroupId]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/xvda
            Ebs: {VolumeSize: !Ref DiskGiB, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
        UserData:
          Fn::Base64: !Sub |
            #cloud-config
            ssh_authorized_keys:
              - ${PublicKey}

  Machines:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: AmongMembers
    Properties:
      MinSize: "0"
      MaxSize: !Ref Count
      DesiredCapacity: !Ref Count
      VPCZoneIdentifier: [!Ref Subnet]
      LaunchTemplate:
        LaunchTemplateId: !Ref Machine
        Version: !GetAtt Machine.LatestVersionNumber
      Tags:
        - {Key: Name, Value: !Ref AWS::StackName, PropagateAtLaunch: true}

  End:
    Type: AWS::AutoScaling::ScheduledAction
    Condition: Ends
    Properties:
      AutoScalingGroupName: !Ref Machines
      StartTime: !Ref EndTime
      DesiredCapacity: 0

Outputs:
  Group:
    Description: The Auto Scaling group that holds the machines
    Value: !Ref Machines
