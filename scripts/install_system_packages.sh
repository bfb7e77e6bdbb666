#!/bin/sh
# Installs the browsers, the virtual screen, the PDF tools and the fonts that the tests drive.
# Without them those tests are skipped; where CI=true that is a failure.
set -u
packages="chromium firefox-esr xvfb xdotool poppler-utils fonts-noto-core fonts-wqy-microhei"
packages="$packages curl iproute2 strace"

# shellcheck disable=SC2086
if [ "$(dpkg-query -W -f '${db:Status-Status}\n' $packages 2>&1 | sort -u)" = installed ]; then
    exit 0
elif command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    echo "Installing $packages"
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq && apt-get install -y -qq --no-install-recommends $packages >/dev/null &&
        exit 0
fi

echo "Tests that need any of these, if it is missing, will be skipped: $packages" >&2
[ "${CI:-}" != true ]
