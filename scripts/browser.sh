#!/bin/sh
# Installs Debian's Chromium for the report's tests, if that needs no password prompt.
set -eu

if command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then
    exit
elif [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get --quiet update
    apt-get --quiet --yes install --no-install-recommends chromium fonts-dejavu-core
else
    echo "Chromium is not installed, so the report's browser tests will be skipped." >&2
fi
