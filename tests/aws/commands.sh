#!/usr/bin/env bash
# Runs test_commands.py, in an environment that has moto and cfn-lint.
set -euo pipefail
cd "$(dirname "$0")/../.."
if [[ -z ${ST_CHECK_ALL:-} ]]; then
    echo "skipped: tools/aws, for want of moto and cfn-lint: run tools/check --all"
    exit 77
fi
echo "skipped: the Packer recipe and its script, which take minutes: run tests/aws/image.sh as root"
exec "$(tools/setup-python aws)/bin/python" -m pytest tests/aws
