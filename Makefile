# Needs only Go and make. `make help` lists the targets.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= $(HOME)/.local
IMAGE ?= cherry-autoscaler:$(VERSION)
CONTAINER_TOOL ?= docker
SEEDS ?= 1000
TRACE ?=
RUNS ?= 4
CASES ?=
LOAD ?= 1
EVICT ?= false
JITTER ?= false
SPREAD ?= false
CASE ?=
SIMULATE ?=

# Each setting of cgo forks the build cache, so there are two: off, and on for the race detector alone.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),CGO_ENABLED=1 go test -race,go test)
export CGO_ENABLED := 0

TOOLS := bin/tools
BOOT := bin/boot
# The release that the end-to-end test upgrades from, and rolls back to.
PREVIOUS_COMMIT := fc2302c015deb237c7bf5aef9ab1fcec50500d83
PREVIOUS := bin/previous
TEST_TAGS := e2e,mutation,boot,dist,live
CHART := charts/cherry-autoscaler
SHA256SUM := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
LDFLAGS := -s -w -X cherry-autoscaler/internal/settings.Version=$(VERSION)
KUBE_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" { print $$2 }' tools/go.mod)
KUBE := $(addprefix $(TOOLS)/,kube-apiserver kube-controller-manager kube-scheduler kubectl)
GENERATORS := $(addprefix $(TOOLS)/,applyconfiguration-gen client-gen informer-gen lister-gen)
CORE_TESTS := $(addprefix sigs.k8s.io/cluster-autoscaler/pkg/,capacitybuffer/... provisioningrequest/... \
	resourcequotas/capacityquota processors/provreq processors/capacitybuffer test/integration/inmemory)

.DEFAULT_GOAL := help
.PHONY: help build install image sandbox demo playground test test-unit test-e2e test-coreapis test-image \
	dist previous-release test-boot test-dist test-live simulate mutate bench replay lint generate verify clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/autoscaler
	@test -x bin/autoscaler || echo "Building the autoscaler: about 3 minutes on 2 cores the first time."
	go build -ldflags '$(LDFLAGS)' -o bin/autoscaler ./cmd/autoscaler

install: build ## Install the binary as $(PREFIX)/bin/autoscaler
	install -d $(DESTDIR)$(PREFIX)/bin
	install bin/autoscaler $(DESTDIR)$(PREFIX)/bin/autoscaler

dist: $(TOOLS)/helm ## Build the binary for Linux on amd64 and arm64, the packaged chart and their checksums, in dist/
	rm -rf dist
	for arch in amd64 arm64; do \
		name=cherry-autoscaler-$(VERSION)-linux-$$arch; \
		GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o dist/$$name/autoscaler ./cmd/autoscaler && \
		cp -R LICENSE README.md CHANGELOG.md docs examples dist/$$name && \
		tar -C dist -czf dist/$$name.tar.gz $$name && rm -r dist/$$name || exit; \
	done
	$(TOOLS)/helm package $(CHART) --destination dist
	cd dist && $(SHA256SUM) *gz > SHA256SUMS

image: ## Build the container image as $(IMAGE)
	$(CONTAINER_TOOL) build --build-arg VERSION=$(VERSION) -t $(IMAGE) .

sandbox: $(KUBE) $(TOOLS)/etcd ## Build the local control plane and the simulated Cherry API
	go build -ldflags '-s -w' -o bin/sandbox ./cmd/sandbox

demo: build sandbox ## Scale a Deployment up and back to zero in the sandbox
	@bin/sandbox

playground: build sandbox ## Keep the sandbox up, and print a kubeconfig for it
	@bin/sandbox -stay

test: test-unit test-e2e ## Run the unit tests, the scenarios on fake time and the end-to-end test

test-unit: $(TOOLS)/helm $(TOOLS)/kubeadm ## Run all but the end-to-end test, under the race detector
	@$(if $(findstring -race,$(RACE)),true,echo "There is no C compiler, so the race detector is off.")
	$(RACE) -shuffle=on -timeout 30m ./...

test-e2e: build sandbox $(TOOLS)/helm previous-release ## Run the binary and the chart on a real control plane
	go test -tags e2e -count=1 -timeout 30m ./test/e2e

test-dist: dist $(KUBE) $(TOOLS)/etcd ## Unpack dist/ elsewhere, and scale a cluster with those files alone
	go test -tags e2e,dist -count=1 -timeout 30m ./test/e2e -run '^TestDist'

test-boot: build $(KUBE) $(TOOLS)/etcd $(TOOLS)/kubeadm $(BOOT)/kubelet ## Boot the user data in QEMU; needs root on an amd64 Debian
	test/boot/prepare.sh $(BOOT) $(TOOLS)/kubeadm $(KUBE_VERSION)
	go test -tags boot -count=1 -timeout 2h -v -exec 'unshare --net' ./test/boot -run '$(CASE)'

# The test runs as a program of its own, because `go test` would keep the terminal's input from it and end it at a time-out.
test-live: ## With an API key: ask, buy one VPS, report what the API does and delete it. With none, or SIMULATE=1: rehearse
	go test -c -tags live -o bin/live.test ./internal/fleet/livetest
	bin/live.test -test.run '^TestLive$$' $(if $(SIMULATE),-simulate)

test-coreapis: ## Run the core's own tests against coreapis/
	go test -vet=off $(CORE_TESTS)

test-image: ## Build the Dockerfile with buildah, pulling nothing, and run the image
	test/image/check.sh

simulate: ## Check the safety promises on $(SEEDS) random histories
	go test -count=1 -timeout 4h ./test/scenario -run '^TestSimulation' -seeds=$(SEEDS)

mutate: ## Remove safety guards one by one, and see that the simulation notices
	go test -tags mutation -count=1 -timeout 2h -v ./test/mutation

bench: build $(KUBE) $(TOOLS)/etcd $(TOOLS)/helm ## Print the figures of docs/explanation/performance.md
	go test -count=1 -timeout 1h ./test/scenario -run '^$$' -bench . -benchtime 1x
	go test -count=1 -timeout 1h -tags e2e ./test/e2e -run '^$$' -bench . -benchtime 1x

replay: ## Replay $(TRACE), or a generated day, in $(CASES); takes RUNS, LOAD=5, EVICT=true, JITTER=true, SPREAD=true, REPLAY_JSON=file and CHART_OUT=file.svg
	cd test/scenario && go test -count=1 -timeout 12h -run '^TestReplay$$' -replay -trace-file='$(abspath $(TRACE))' -cases='$(CASES)' \
		-runs=$(RUNS) -load=$(LOAD) -evict=$(EVICT) -jitter=$(JITTER) -spread=$(SPREAD) \
		-replay-json='$(abspath $(REPLAY_JSON))' -chart='$(abspath $(CHART_OUT))'

lint: $(TOOLS)/golangci-lint ## Run go vet and golangci-lint
	go vet -tags $(TEST_TAGS) ./...
	cd coreapis && go vet ./...
	cd tools && go vet ./...
	$(TOOLS)/golangci-lint run --build-tags $(TEST_TAGS) ./...

generate: $(GENERATORS) $(TOOLS)/controller-gen $(TOOLS)/helm ## Regenerate code, CRDs, manifests and reference tables
	coreapis/generate.sh $(TOOLS)
	$(TOOLS)/controller-gen object crd paths=./api/... output:crd:dir=$(CHART)/crds
	cp $(CHART)/crds/autoscaling.cherryservers.com_cherrynodepools.yaml internal/pool/zz_generated.crd.yaml
	for example in minimal in-tree; do \
		$(TOOLS)/helm template cherry-autoscaler $(CHART) --namespace kube-system --kube-version $(KUBE_VERSION) \
			--values examples/values/$$example.yaml > examples/manifests/$$example.yaml || exit; \
	done
	go run ./cmd/docgen --core="$$(go list -m -f '{{.Dir}}' sigs.k8s.io/cluster-autoscaler)"

verify: ## Fail if a generated file is out of date
	@before=$$(git ls-files -co --exclude-standard | xargs cksum 2>&1); \
	$(MAKE) --no-print-directory generate || exit; \
	[ "$$before" = "$$(git ls-files -co --exclude-standard | xargs cksum 2>&1)" ] || \
		{ git status --short; echo "Generated files were out of date, and have been rewritten."; exit 1; }

clean: ## Remove what was built
	rm -rf bin dist

# A source archive or a shallow clone lacks that commit. The tests that need it are then skipped.
previous-release:
	@if [ "$$(cat $(PREVIOUS)/commit 2>/dev/null)" != $(PREVIOUS_COMMIT) ] && git cat-file -e $(PREVIOUS_COMMIT) 2>/dev/null; then \
		echo "Building the previous release."; \
		rm -rf $(PREVIOUS) && mkdir -p $(PREVIOUS) && git archive $(PREVIOUS_COMMIT) | tar -x -C $(PREVIOUS) && \
		(cd $(PREVIOUS) && go build -buildvcs=false -ldflags '-s -w' -o autoscaler ./cmd/autoscaler) && \
		echo $(PREVIOUS_COMMIT) > $(PREVIOUS)/commit; \
	fi

define build-tool
	@mkdir -p $(TOOLS)
	cd $(<D) && go build -ldflags '-s -w -X k8s.io/component-base/version.gitVersion=$(KUBE_VERSION)' -o '$(abspath $@)' $(1)
	@touch $@
endef

$(TOOLS)/kube-apiserver: tools/go.mod
	@echo "Building the control plane: about 3 minutes on 2 cores the first time."
	$(call build-tool,k8s.io/kubernetes/cmd/$(@F))
$(TOOLS)/kube%: tools/go.mod
	$(call build-tool,k8s.io/kubernetes/cmd/$(@F))
# Only the boot test needs the kubelet's further modules, so they are added to a copy of the module file.
$(BOOT)/kubelet: tools/go.mod
	@mkdir -p $(BOOT)
	cp tools/go.mod tools/go.sum $(BOOT)
	$(call build-tool,-mod=mod -modfile='$(abspath $(BOOT))/go.mod' k8s.io/kubernetes/cmd/kubelet)
$(TOOLS)/etcd: tools/go.mod
	$(call build-tool,./etcd)
$(TOOLS)/helm: tools/go.mod
	$(call build-tool,helm.sh/helm/v4/cmd/helm)
$(TOOLS)/controller-gen: tools/go.mod
	$(call build-tool,sigs.k8s.io/controller-tools/cmd/controller-gen)
$(GENERATORS): tools/go.mod
	$(call build-tool,k8s.io/code-generator/cmd/$(@F))
$(TOOLS)/golangci-lint: tools/lint/go.mod
	$(call build-tool,github.com/golangci/golangci-lint/v2/cmd/golangci-lint)
