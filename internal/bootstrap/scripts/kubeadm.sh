# shellcheck shell=bash
# shellcheck disable=SC2034 # join.sh removes them, since their keys may be bad.
REPOSITORY_FILES=(/etc/apt/sources.list.d/{kubernetes,docker}.list)
certificate=/var/lib/kubelet/pki/kubelet-client-current.pem

apt_get() {
  apt-get -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"
}

prepare_kernel() {
  swapoff -a
  sed -i -E '/^[^#].*\sswap\s/s/^/#/' /etc/fstab
  systemctl mask swap.target
  printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
  modprobe -a overlay br_netfilter
  printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-ip{,6}tables >/etc/sysctl.d/90-kubernetes.conf
  sysctl -p /etc/sysctl.d/90-kubernetes.conf
}

# Takes a name, the address of the signing key, and the rest of the sources line.
add_repository() {
  download "$2" "/etc/apt/keyrings/$1.asc"
  echo "deb [signed-by=/etc/apt/keyrings/$1.asc] $3" >"/etc/apt/sources.list.d/$1.list"
}

install_packages() {
  prepare_kernel
  # An earlier attempt may have left a cut-off index.
  rm -f /var/lib/apt/lists/*_*
  apt_get update
  apt_get install --fix-broken
  apt_get install ca-certificates curl gpg

  local kubernetes docker codename
  kubernetes=$KUBERNETES_REPOSITORY/core:/stable:/v${VERSION%.*}/deb/
  # Debian's own containerd is too old for current kubelets.
  docker=$DOCKER_REPOSITORY/linux/$(sed -n 's/^ID=//p' /etc/os-release)
  codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  mkdir -p /etc/apt/keyrings
  add_repository kubernetes "${kubernetes}Release.key" "$kubernetes /"
  add_repository docker "$docker/gpg" "$docker $codename stable"
  apt_get update
  apt_get install --allow-change-held-packages containerd.io "kubelet=$VERSION-*" "kubeadm=$VERSION-*"
  apt-mark hold containerd.io kubelet kubeadm

  containerd config default >/etc/containerd/config.toml
  # Without the sync, a power cut leaves a freshly pulled image empty for good.
  sed -i -E 's/(SystemdCgroup|image_pull_with_sync_fs) = false/\1 = true/' /etc/containerd/config.toml
  systemctl enable containerd kubelet
  systemctl restart containerd
}

# kubelet.conf alone proves nothing: the kubelet writes it before it has a certificate.
kubelet_can_register() {
  local file
  for file in "$certificate" /etc/kubernetes/{kubelet.conf,pki/ca.crt} /var/lib/kubelet/{config.yaml,kubeadm-flags.env}; do
    [ -s "$file" ] || return 1
  done
}

await_node() {
  local subject
  subject=$(openssl x509 -in "$certificate" -noout -subject -nameopt multiline)
  for _ in {1..30}; do
    curl -fsS --noproxy '*' --max-time 20 -o /dev/null --cacert /etc/kubernetes/pki/ca.crt --cert "$certificate" \
      "https://$ENDPOINT/api/v1/nodes/${subject##*system:node:}" && return
    sleep 2
  done
  echo "The kubelet has its certificate, but has not registered a Node." >&2
  return 1
}

join_cluster() {
  # A running kubelet could get its certificate between the check and the clean-up.
  systemctl stop kubelet
  # A certificate is never thrown away, since the node may by now have no other way in.
  if kubelet_can_register; then
    find /var/lib/kubelet/pki -type f -empty -delete
    systemctl start kubelet
  else
    rm -rf /etc/kubernetes/{kubelet.conf,bootstrap-kubelet.conf,pki/ca.crt} /var/lib/kubelet/pki
    ./pre-join.sh
    write_config /run/cherry-join/kubeadm.yaml
    kubeadm join --config /run/cherry-join/kubeadm.yaml
  fi
  sync
  await_node
  rm -f /etc/kubernetes/bootstrap-kubelet.conf
}
