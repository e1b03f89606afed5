#!/usr/bin/env bash
# Builds the Dockerfile and runs the image's --version, pulling no image. Needs buildah and root.
# The builder image is assembled from this machine's shell and CA certificates; its Go and caches are mounted.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot
oci() { buildah --root "$work/root" --runroot "$work/run" --storage-driver vfs "$@"; }

base=$(oci from scratch)
rootfs=$(oci mount "$base")
# shellcheck disable=SC2046 # One word for each library.
cp --parents --dereference /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt "$rootfs"
mkdir -m 1777 "$rootfs/tmp"
goroot=$(go env GOROOT) modules=$(go env GOMODCACHE) cache=$(go env GOCACHE)
go mod download
oci config --env "PATH=$goroot/bin:/bin" --env "GOMODCACHE=$modules" --env "GOCACHE=$cache" --env GOPROXY=off --env HOME=/tmp "$base"
oci commit --quiet "$base" localhost/builder

oci build --pull-never --build-arg BUILDER_IMAGE=localhost/builder --build-arg VERSION=image-test \
  --volume "$goroot:$goroot:ro" --volume "$modules:$modules" --volume "$cache:$cache" --tag localhost/cherry-autoscaler .

container=$(oci from --pull-never localhost/cherry-autoscaler)
oci run "$container" -- ./cluster-autoscaler --version | grep '^cherry-autoscaler image-test '
[ "$(oci inspect --type image --format '{{.OCIv1.Config.User}}' localhost/cherry-autoscaler)" = 65532:65532 ]
[ -s "$(oci mount "$container")/etc/ssl/certs/ca-certificates.crt" ]
