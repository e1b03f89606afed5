#!/usr/bin/env bash
# Regenerates everything in this module but the types. Takes the folder that holds the generators.
set -euo pipefail
bin=$(cd "$1" && pwd)
cd "$(dirname "$0")"
module=k8s.io/autoscaler/cluster-autoscaler/apis

"$bin/controller-gen" object paths=./capacitybuffer/autoscaling.x-k8s.io/... \
  paths=./capacityquota/... paths=./provisioningrequest/autoscaling.x-k8s.io/...

for api in capacitybuffer:v1beta1 provisioningrequest:v1; do
  dir=${api%:*} version=autoscaling.x-k8s.io/${api#*:}
  types=$module/$dir/$version client=$module/$dir/client
  rm -rf "$dir/client"
  # The core applies only the status of provisioning requests.
  apply=()
  if [ "$dir" = provisioningrequest ]; then
    "$bin/applyconfiguration-gen" --output-dir "$dir/client/applyconfiguration" --output-pkg "$client/applyconfiguration" "$types"
    apply=(--apply-configuration-package "$client/applyconfiguration")
  fi
  "$bin/client-gen" --clientset-name versioned --input-base "$module/$dir" --input "$version" ${apply[@]+"${apply[@]}"} \
    --output-dir "$dir/client/clientset" --output-pkg "$client/clientset"
  "$bin/lister-gen" --output-dir "$dir/client/listers" --output-pkg "$client/listers" "$types"
  "$bin/informer-gen" --versioned-clientset-package "$client/clientset/versioned" --listers-package "$client/listers" \
    --output-dir "$dir/client/informers" --output-pkg "$client/informers" "$types"
done
