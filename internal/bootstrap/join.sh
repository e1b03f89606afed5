#!/bin/bash
# Runs again after a failure or a reboot, until the node has joined.
set -euo pipefail
cd /etc/cherry-autoscaler
export DEBIAN_FRONTEND=noninteractive
version=$(cat version)
packages() { apt-get -y -o DPkg::Lock::Timeout=300 "$@"; }

# Once the kubelet has its own certificate, the token may be revoked, and a second join could only fail.
if [ ! -e /etc/kubernetes/kubelet.conf ]; then
  swapoff -a
  sed -i -E '/^[^#].*\sswap\s/s/^/#/' /etc/fstab
  printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
  modprobe -a overlay br_netfilter
  printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables \
    net.bridge.bridge-nf-call-ip6tables >/etc/sysctl.d/90-kubernetes.conf
  sysctl -p /etc/sysctl.d/90-kubernetes.conf

  dpkg --configure -a
  packages update
  packages install ca-certificates curl gpg
  install -d -m 755 /etc/apt/keyrings
  repository() {
    curl -fsSL --retry 5 "$2" | gpg --batch --yes --dearmor -o "/etc/apt/keyrings/$1.gpg"
    echo "deb [signed-by=/etc/apt/keyrings/$1.gpg] $3" >"/etc/apt/sources.list.d/$1.list"
  }
  kubernetes="https://pkgs.k8s.io/core:/stable:/v${version%.*}/deb/"
  repository kubernetes "${kubernetes}Release.key" "$kubernetes /"
  # Debian's own containerd is too old for current kubelets.
  distribution=$(sed -n 's/^ID=//p' /etc/os-release)
  codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  docker="https://download.docker.com/linux/$distribution"
  repository docker "$docker/gpg" "$docker $codename stable"
  packages update
  packages install --allow-change-held-packages containerd.io "kubelet=$version-*" "kubeadm=$version-*"
  apt-mark hold containerd.io kubelet kubeadm

  containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
  systemctl enable containerd kubelet
  systemctl restart containerd

  if [ -e /etc/kubernetes/pki/ca.crt ]; then
    kubeadm reset --force
  fi
  ./pre-join.sh
  kubeadm join --config kubeadm.yaml
fi

./post-join.sh
rm kubeadm.yaml
