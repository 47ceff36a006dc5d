#!/usr/bin/env bash
# Builds shared-tensor on a fresh Debian machine, and installs it in /usr/local. Packer runs this as root.
# Usage: provision.sh SOURCE.tar.gz    The archive is as `git archive` makes it, with no top folder.
set -euo pipefail
[[ $# == 1 && -f $1 ]] || { echo "usage: provision.sh SOURCE.tar.gz" >&2; exit 2; }
((EUID == 0)) || { echo "provision.sh installs packages, so it needs root" >&2; exit 2; }

# On a first boot cloud-init is still choosing apt's mirrors. What it complains of is no concern here.
if command -v cloud-init >/dev/null; then cloud-init status --wait >/dev/null || true; fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -xzf "$1" -C "$work"
cd "$work"
tools/setup run
cmake -B build -G Ninja --log-level=WARNING
cmake --build build
cmake --install build --prefix /usr/local --strip >/dev/null
ldconfig
apt-get clean

# No image is made of a build that does not work.
cd /
/usr/local/bin/stbench run impulse --set run.backend=tcp --set engine.codec=auto --set run.duration=1s \
    --no-plot --out "$work/results"
