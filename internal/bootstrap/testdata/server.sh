# shellcheck shell=bash
# Plays a server's programs for the join script, as shell functions. Bash reads it through BASH_ENV.
# $ROOT is the server's disk. $WORLD holds what a power cut cannot lose: the cluster, the package database and the test's orders.
# The PATH is empty, so a program that is not named here cannot run.

# step counts a point at which the join can stop, and stops it at the one that the test has chosen.
step() {
  local count
  read -r count <"$WORLD/steps"
  echo $((count + 1)) >"$WORLD/steps"
  if [ $((count + 1)) != "$STOP_AT" ]; then
    return 0
  fi
  echo "stopped at: $*" >&2
  if [ "$STOP" = failure ]; then
    return 1
  fi
  kill -KILL 0
}

real() { PATH=$REAL_PATH command "$@"; }
has() { [ -e "$WORLD/$1" ]; }
mark() { : >"$WORLD/$1"; }
unmark() { if has "$1"; then real rm "$WORLD/$1"; fi; }
contains() { [[ -f $1 && $(<"$1") == *"$2"* ]]; }
put() { echo "$2" >"$1"; }
refuse() {
  echo "$*" >&2
  return 1
}
# fault is true the first time after the test has asked for a fault.
fault() { has "$1" && unmark "$1"; }

for program in cat find mkdir rm sed touch; do
  eval "$program() { step $program \"\$@\" && real $program \"\$@\"; }"
done
for program in modprobe sleep swapoff sysctl apt-mark; do
  eval "$program() { step $program \"\$@\"; }"
done

# flush records what is on the disk. After a power cut, the test empties each file that differs from this copy.
flush() { real cp -a --remove-destination "$ROOT/." "$WORLD/disk"; }

# The autoscaler revokes the token when the node is Ready. That is assumed to happen as early as it can.
become_ready() { if has node; then mark revoked; fi; }

sync() {
  step sync || return
  flush
  become_ready
}

ip() {
  step ip || return
  echo "2: bond0    inet 198.18.0.1/24 brd 198.18.0.255 scope global bond0"
  fault no-private-address || echo "3: bond0.7    inet 10.179.0.1/24 brd 10.179.0.255 scope global bond0.7"
}

curl() {
  local url=${*: -1} out
  step curl "$url" || return
  if [[ $url == */api/v1/nodes/host ]]; then
    has node
    return
  fi
  out=${*: -2:1}
  : >"$out"
  step curl "$url", half done || return
  if fault repository-down; then
    return 22
  elif fault captive-portal; then
    put "$out" '<html>'
  else
    put "$out" "downloaded $url"
  fi
}

dpkg() { step dpkg && unmark dpkg-interrupted; }

apt-get() {
  step apt-get "$@" || return
  local list index=$ROOT/var/lib/apt/lists/example_Packages
  if has dpkg-interrupted; then
    refuse "dpkg was interrupted"
  elif [[ -e $index && ! -s $index ]]; then
    refuse "the package index is damaged"
  elif [[ $* == *update ]]; then
    for list in "$ROOT"/etc/apt/sources.list.d/*.list; do
      if [[ -f $list && $(<"$list") =~ signed-by=([^]]*) ]]; then
        contains "${BASH_REMATCH[1]}" downloaded || refuse "$list is not signed" || return
      fi
    done
    put "$index" packages
  elif [[ $* == *kubelet=1.37.2-* ]]; then
    contains "$ROOT/etc/apt/sources.list.d/kubernetes.list" v1.37 || refuse "no such package" || return
    mark dpkg-interrupted
    step apt-get, half done || return
    unmark dpkg-interrupted
    mark installed
    mark enabled-kubelet
  elif [[ $* == *nftables ]]; then
    mark dpkg-interrupted
    step apt-get, half done || return
    unmark dpkg-interrupted
  fi
}

containerd() { step containerd && printf '%s = false\n' SystemdCgroup image_pull_with_sync_fs; }

openssl() { step openssl && contains "$3" certificate && echo "subject=
    commonName = system:node:host"; }

pull_image() {
  [ -e "$ROOT/image" ] || put "$ROOT/image" layers
  if contains "$ROOT/etc/containerd/config.toml" "image_pull_with_sync_fs = true"; then
    flush
  fi
}

run_kubelet() {
  local etc=$ROOT/etc/kubernetes lib=$ROOT/var/lib/kubelet
  mark running-kubelet
  [[ -s $lib/config.yaml && -s $lib/kubeadm-flags.env && -s $etc/pki/ca.crt ]] || return 0
  contains "$ROOT/etc/containerd/config.toml" "SystemdCgroup = true" || return 0
  real mkdir -p "$lib/pki"
  [ -e "$lib/pki/kubelet.crt" ] || put "$lib/pki/kubelet.crt" serving
  [ -s "$lib/pki/kubelet.crt" ] || return 0
  if ! contains "$lib/pki/kubelet-client-current.pem" certificate; then
    [ -s "$etc/bootstrap-kubelet.conf" ] || return 0
    put "$etc/kubelet.conf" kubeconfig
    step kubelet, waiting for its certificate || return 0
    if has revoked || fault request-held; then
      return 0
    fi
    put "$lib/pki/kubelet-client-current.pem" certificate
    step kubelet, about to register || return 0
  fi
  [ -s "$etc/kubelet.conf" ] || return 0
  real cp "$lib/kubeadm-flags.env" "$WORLD/node"
  step kubelet, registered || return 0
  # The node is Ready once the network plugin's image is pulled.
  pull_image
  become_ready
}

kubeadm() {
  local etc=$ROOT/etc/kubernetes lib=$ROOT/var/lib/kubelet
  step kubeadm "$1" || return
  if ! has installed || has running-kubelet || [[ -e $etc/kubelet.conf || -e $etc/bootstrap-kubelet.conf || -e $etc/pki/ca.crt ]]; then
    refuse "preflight checks failed" || return
  fi
  if has revoked || ! contains "$3" abcdef.; then
    refuse "the token is not valid" || return
  fi
  real mkdir -p "$etc/pki" "$lib"
  put "$etc/bootstrap-kubelet.conf" token
  put "$etc/pki/ca.crt" ca
  step kubeadm, half done || return
  put "$lib/config.yaml" config
  real cp "$3" "$lib/kubeadm-flags.env"
  step kubeadm, starting the kubelet || return
  run_kubelet
  real rm "$etc/bootstrap-kubelet.conf"
  contains "$lib/pki/kubelet-client-current.pem" certificate || refuse "timed out waiting for the TLS bootstrap"
}

# sh runs the installer of k3s or RKE2.
sh() {
  step installer || return
  contains "$1" "downloaded https://get.$FLAVOR.io" || refuse "syntax error" || return
  [[ $INSTALL_K3S_VERSION == "$RELEASE" && $INSTALL_RKE2_VERSION == "$RELEASE" ]] || refuse "no such release" || return
  put "$ROOT/agent" binary
}

run_agent() {
  local config=$ROOT/etc/rancher/$FLAVOR/config.yaml password=$ROOT/etc/rancher/node/password
  local certificate=$ROOT/var/lib/rancher/$FLAVOR/agent/client-kubelet.crt
  [ -s "$ROOT/agent" ] && contains "$config" ::abcdef. || refuse "the agent is not set up" || return
  [ -e "$password" ] || put "$password" "$RANDOM"
  has password || real cp "$password" "$WORLD/password"
  [ "$(<"$password")" = "$(<"$WORLD/password")" ] || refuse "node password rejected" || return
  step agent, waiting for its certificate || return
  if [ ! -e "$certificate" ] && ! has revoked; then
    put "$certificate" certificate
  fi
  [ -s "$certificate" ] || refuse "not authorized" || return
  step agent, about to register || return
  real cp "$config" "$WORLD/node"
}

systemctl() {
  step systemctl "$@" || return
  local unit
  case "$*" in
  "stop kubelet") unmark running-kubelet ;;
  "start kubelet") run_kubelet ;;
  "start $FLAVOR-agent") run_agent ;;
  enable*) for unit in "${@:2}"; do mark "enabled-$unit"; done ;;
  esac
}

# boot starts what systemd would start beside the join's unit.
boot() {
  unmark running-kubelet
  if has enabled-kubelet; then
    run_kubelet
  elif has "enabled-$FLAVOR-agent"; then
    run_agent || true
  fi
}
