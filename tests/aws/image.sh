#!/usr/bin/env bash
# Builds the AWS image of the commit that is checked out, all but for AWS. Packer orders its builder from moto, and
# logs in through a real sshd to a fresh Debian in a chroot. Packer and moto have a network of their own, with only
# loopback in it. Needs root, and takes a few minutes.
set -euo pipefail
top=$(readlink -f "$(dirname "$0")/../..")
((EUID == 0)) || { echo "this makes a chroot and a network namespace, so it needs root" >&2; exit 2; }
for program in packer mmdebstrap socat ssh ip; do
    command -v $program >/dev/null || { echo "apt-get install packer mmdebstrap socat openssh-client iproute2" >&2; exit 2; }
done
python=$("$top/tools/setup-python" aws)/bin

work=$(mktemp -d) namespace=st-aws-$$ servers=()
finish() {
    kill "${servers[@]}" || true
    ip netns del "$namespace" || true
    rm -rf --one-file-system "$work"
}
trap finish EXIT
cd "$work"
apart=(ip netns exec "$namespace" env -i "PATH=$python:$PATH" "HOME=$work" CHECKPOINT_DISABLE=1
    "MOTO_AMIS_PATH=$top/tests/aws/debian-images.json" AWS_ENDPOINT_URL=http://127.0.0.1:5000 AWS_REGION=eu-west-1
    AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy AWS_EC2_METADATA_DISABLED=true)
cluster() { "${apart[@]}" project/tools/aws/cluster.py "$@"; }
authorise() { install -D -m 644 "$1" debian/home/admin/.ssh/authorized_keys; }

ip netns add "$namespace"
ip -n "$namespace" link set lo up
"${apart[@]}" moto_server -H 127.0.0.1 -p 5000 >moto.log 2>&1 &
servers+=($!)

# The builder. Its sshd stays in this machine's network, from which apt can fetch. Packer's own keys are RSA too.
ssh-keygen -q -t rsa -N '' -f key
mmdebstrap --quiet --variant=apt --include=sudo,openssh-server bookworm debian
chroot debian useradd -m -s /bin/bash -p '*' admin
authorise key.pub
echo 'admin ALL=(ALL) NOPASSWD: ALL' >debian/etc/sudoers.d/admin
echo "127.0.0.1 localhost $(hostname)" >debian/etc/hosts
mkdir -p debian/run/sshd
echo 'mount -t proc proc debian/proc && mount --rbind /dev debian/dev && exec chroot debian /usr/sbin/sshd -i' >serve
socat UNIX-LISTEN:sshd,fork 'EXEC:unshare --mount sh serve' &
servers+=($!)
"${apart[@]}" socat TCP-LISTEN:22,bind=127.0.0.1,fork UNIX-CONNECT:sshd &
servers+=($!)

git clone -q "$top" project
for architecture in x86_64 arm64; do
    "${apart[@]}" packer validate -var region=eu-west-1 -var source_archive=key -var allow=203.0.113.7/32 \
        -var architecture=$architecture project/tools/aws/image.pkr.hcl
done
sed -i "/^source /a custom_endpoint_ec2 = \"http://127.0.0.1:5000\"\nskip_credential_validation = true\n\
skip_metadata_api_check = true\nssh_host = \"127.0.0.1\"\nssh_private_key_file = \"$work/key\"" project/tools/aws/image.pkr.hcl
cluster image --allow 203.0.113.7

# The chroot now stands for a machine that was started from the image.
cluster up lab --count 1 --slots 2 --allow 203.0.113.7
authorise aws-lab/key.pub
sed -i 's/HostName .*/HostName 127.0.0.1/' aws-lab/ssh_config
read -r host _ <aws-lab/hosts
"${apart[@]}" ssh -F aws-lab/ssh_config "$host" bash -e <<'END' | tee said
stbench codecs --codec auto --elements 4096
cc /usr/local/share/doc/sharedtensor/examples/hello.c $(pkg-config --cflags --libs sharedtensor) -o hello
./hello &
./hello
wait
END
[[ $(grep -cx 'w = 2 2 2' said) == 2 ]]

cluster down lab
cluster delete-images
[[ -z $(cluster list) && ! -e aws-lab ]]
echo "The image was built, started, used and deleted."
