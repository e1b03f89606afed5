#!/bin/bash
# Runs again after a failure, a reboot or a power cut, until every step is done.
set -euo pipefail
cd /etc/cherry-autoscaler
export DEBIAN_FRONTEND=noninteractive

# Runs a step unless it is done. Its files reach the disk before the mark that says so.
once() {
  if [ ! -e "done/$1" ]; then
    "$1"
    sync
    touch "done/$1"
    sync
  fi
}

download() {
  curl -fsSL --retry 5 --connect-timeout 20 --max-time 120 -o "$2" "$1"
}

private_address() {
  local addresses pattern=' inet ((10|172\.(1[6-9]|2[0-9]|3[01])|192\.168)\.[0-9.]+)'
  addresses=$(ip -4 -o address show scope global)
  if [[ ! $addresses =~ $pattern ]]; then
    echo "The node is to use its private address, and the server has none yet." >&2
    return 1
  fi
  echo "${BASH_REMATCH[1]}"
}

# Copies the node's configuration, with the private address filled in if it asks for that.
write_config() {
  local address=
  if [ "$FIND_PRIVATE_IP" = true ]; then
    address=$(private_address)
  fi
  (umask 077 && sed "s/: private address\$/: $address/" "$CONFIG" >"$1")
}

# A stop inside apt, in our commands or the pool's, would fail every later use of it.
repair_apt() {
  find /var/lib/apt/lists -name '*_*' -empty -delete
  dpkg --force-confold --configure -a || true
  apt-get -y -o DPkg::Lock::Timeout=300 install --fix-broken || true
}

# Until this step is done, cloud-init writes our files again at each boot.
user_data() {
  mkdir -p 'done'
}

installation() {
  rm -f "${REPOSITORY_FILES[@]}"
  ./pre-install.sh
  install_packages
}

post_join() {
  rm -f "$CONFIG"
  ./post-join.sh
}

# shellcheck source=/dev/null
source settings
# Defines install_packages and join_cluster, and may name the apt sources that an earlier attempt left.
REPOSITORY_FILES=()
# shellcheck source=/dev/null
source distribution.sh

if [ -e done/user_data ] && command -v dpkg >/dev/null; then
  repair_apt
fi
once user_data
once installation
once join_cluster
once post_join
echo "The node has joined."
