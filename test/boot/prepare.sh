#!/usr/bin/env bash
# Builds what the boot test needs: a Debian guest's disk, and stand-ins for the package repositories and the image registry.
# Usage: prepare.sh OUT KUBEADM VERSION, where OUT holds the kubelet of that VERSION.
# Needs root on an amd64 Debian. Each part is kept in OUT, and is built again only if it is missing.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
kubelet=$(realpath "$1/kubelet")
kubeadm=$(realpath "$2")
version=${3#v}
cd "$1"

suite=trixie
# Debian 13's containerd is too old for this kubelet, so it is built from its Go module.
containerd_version=v2.3.7
mirror=http://deb.debian.org/debian
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# The test serves these names at this address. The first three are the ones that the user data uses by default.
stand_in_names=(pkgs.k8s.io download.docker.com registry.k8s.io mirror.test)
stand_in_address=198.18.0.254

install_host_packages() {
  local packages=(qemu-system-x86 qemu-utils mmdebstrap apt-utils gnupg e2fsprogs iproute2 genisoimage openssl debian-archive-keyring)
  if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
  fi
}

# build runs make_NAME in a fresh folder, which gets the name only once it is whole.
build() {
  if [ -d "$1" ]; then
    return
  fi
  echo "Building $PWD/$1"
  rm -rf partial
  mkdir partial
  (
    cd partial
    "make_$1"
  )
  mv partial "$1"
}

make_tls() {
  local names
  names=$(printf 'DNS:%s,' "${stand_in_names[@]}")
  local request=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650)
  "${request[@]}" -subj /CN=boot-test -keyout ca.key -out ca.crt
  "${request[@]}" -subj /CN=stand-ins -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
    -addext "subjectAltName=${names%,}" -addext basicConstraints=CA:FALSE
}

make_debian() {
  local packages=(linux-image-cloud-amd64 tiny-initramfs systemd systemd-sysv udev dbus cloud-init netplan.io ca-certificates curl gpg
    iproute2 kmod procps e2fsprogs iptables nftables runc containernetworking-plugins busybox-static)
  mmdebstrap --variant=apt --keyring="$keyring" --include="${packages[*]}" "$suite" root "$mirror"
}

make_containerd() {
  CGO_ENABLED=0 GOBIN=$PWD go install -ldflags '-s -w' github.com/containerd/containerd/v2/cmd/containerd{,-shim-runc-v2}@$containerd_version
}

make_disk() {
  cp -a ../debian/root root
  cp -r "$here"/guest/. root/
  # The guest can reach no Debian mirror, and has all that it needs from one.
  rm -f root/etc/apt/sources.list root/etc/apt/apt.conf.d/*mmdebstrap* root/etc/resolv.conf root/etc/hostname
  touch root/etc/resolv.conf
  printf '127.0.0.1 localhost\n%s %s\n' "$stand_in_address" "${stand_in_names[*]}" >root/etc/hosts
  cp ../tls/ca.crt root/usr/local/share/ca-certificates/boot-test.crt
  chroot root update-ca-certificates
  chroot root systemctl enable systemd-networkd boot-test-journal.service boot-test-reboot.path
  mkdir -p root/opt/cni
  ln -s /usr/lib/cni root/opt/cni/bin
  cp root/boot/vmlinuz-* vmlinuz
  mke2fs -q -t ext4 -d root disk.raw 20G
  rm -rf root
}

# package wraps the folder NAME in a .deb. Usage: package NAME VERSION DESTINATION.
package() {
  mkdir -p "$1/DEBIAN" "$3"
  printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: none\nDescription: for the boot test\n' "$1" "$2" >"$1/DEBIAN/control"
  dpkg-deb --root-owner-group -Znone --build "$1" "$3"
  rm -r "$1"
}

# sign writes the signed index of the current folder.
sign() {
  apt-ftparchive "$@" release . | gpg --batch --clearsign >../InRelease
  mv ../InRelease .
}

make_repositories() {
  local kubernetes=pkgs.k8s.io/core:/stable:/v${version%.*}/deb docker=download.docker.com/linux/debian
  install -D "$kubelet" kubelet/usr/bin/kubelet
  install -D -m 644 "$here/packages/kubelet.service" kubelet/usr/lib/systemd/system/kubelet.service
  package kubelet "$version-1.1" "$kubernetes"
  install -D "$kubeadm" kubeadm/usr/bin/kubeadm
  install -D -m 644 "$here/packages/10-kubeadm.conf" kubeadm/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf
  package kubeadm "$version-1.1" "$kubernetes"
  install -D -t containerd.io/usr/bin ../containerd/containerd{,-shim-runc-v2}
  install -D -m 644 -t containerd.io/usr/lib/systemd/system "$here/packages/containerd.service"
  mkdir -p containerd.io/etc/containerd
  package containerd.io "${containerd_version#v}" "$docker/pool"

  GNUPGHOME=$(mktemp -d)
  export GNUPGHOME
  trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
  gpg --batch --passphrase '' --quick-generate-key boot-test ed25519 sign never
  gpg --armor --export | tee "$kubernetes/Release.key" >"$docker/gpg"
  (cd "$kubernetes" && apt-ftparchive packages . >Packages && sign)
  cd "$docker"
  mkdir -p "dists/$suite/stable/binary-amd64"
  apt-ftparchive packages pool >"dists/$suite/stable/binary-amd64/Packages"
  cd "dists/$suite"
  sign -o "APT::FTPArchive::Release::Suite=$suite" -o APT::FTPArchive::Release::Components=stable
}

# blob stores a file under its digest, and prints its descriptor. Usage: blob FILE MEDIA-TYPE.
blob() {
  local digest
  digest=sha256:$(sha256sum "$1" | cut -d' ' -f1)
  printf '{"mediaType":"application/vnd.oci.image.%s","digest":"%s","size":%s}' "$2" "$digest" "$(stat -c %s "$1")"
  mv "$1" "$digest"
}

# One busybox image, which sleeps unless it is told otherwise, and so also serves as the pause image.
make_registry() {
  local layer config
  install -D ../debian/root/usr/bin/busybox root/bin/busybox
  tar -C root -cf layer .
  rm -r root
  printf '{"architecture":"amd64","os":"linux","config":{"Entrypoint":["/bin/busybox","sleep","86400"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(sha256sum layer | cut -d' ' -f1)" >config
  layer=$(blob layer layer.v1.tar)
  config=$(blob config config.v1+json)
  printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":%s,"layers":[%s]}' "$config" "$layer" >manifest
}

install_host_packages
# Debian and containerd are kept. The rest is made again when its sources change.
sources=$(find "$here/prepare.sh" "$here/guest" "$here/packages" "$kubelet" "$kubeadm" -type f -exec cksum {} + | sort)
if [ "$sources" != "$(cat sources 2>/dev/null)" ]; then
  rm -rf tls disk repositories registry
  echo "$sources" >sources
fi
for part in debian containerd tls disk repositories registry; do
  build "$part"
done
