# One setting of these for the binary, the tests and the linter lets them all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(strip $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath)

# The linter caches findings by path, so a cache that is shared with another clone reports that clone's files.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

PACKAGES ?= ./...
BENCH ?= .

# The chart names the release, so that its default tag is the one that is pushed. The commit follows as build metadata.
VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/bellows/Chart.yaml)$(addprefix +,$(shell git describe --always --dirty --exclude '*' 2>/dev/null))
DIST ?= dist
image push: PLATFORMS ?= linux/amd64,linux/arm64
dist: PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64
RELEASE = go -C hack/release run . -root '$(CURDIR)' -out '$(abspath $(DIST))' -version '$(VERSION)' -platforms '$(PLATFORMS)'

.PHONY: help build build-controllers test test-race test-scheduler-long test-faults-long test-waste-long test-safeguards soak fuzz lint bench compare image push dist proto

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/bellows
	go build -o bin/bellows ./cmd/bellows

# The tests build these themselves, but from a cold cache each package that needs them would compile them at once.
build-controllers: ## Compile the machine controllers that the end-to-end tests run
	go -C test/controllers build -ldflags=-s -o /dev/null

test: $(if $(filter ./...,$(PACKAGES)),build-controllers) ## Run every test, the end-to-end ones on a real control plane
	@hack/with-tools control-plane go test -vet=off -timeout 30m $(TESTFLAGS) $(PACKAGES)
ifeq ($(PACKAGES),./...)
	go -C hack/release test -vet=off -count=1 -timeout 20m $(TESTFLAGS) ./...
endif

# The generated clients are most of the code to compile and little of what runs, so they are not optimised. The programs
# that the tests build and start need no cgo, and without it they are in the cache already. Two packages would take
# minutes: the machines provider, whose tests need a control plane, and the simulator with its judges. TestPromises runs
# the code of both.
RACE = CGO_ENABLED=1 go test -race -exec 'env CGO_ENABLED=0' -short -vet=off -timeout 30m $(foreach p,k8s.io google.golang.org,-gcflags='$(p)/...=-N -l -dwarf=false') $(TESTFLAGS)
test-race: ## Run the unit tests with the race detector, which needs a C compiler
	$(RACE) $$(go list ./internal/... | grep -Ev '/(provider/machines|sim|sim/(summary|waste|tides|bursts))$$')
	$(RACE) -run 'TestPromises$$' ./internal/sim

test-scheduler-long: ## Compare 50,000 pods with the real kube-scheduler
	@BELLOWS_SCHEDULER_COMPARISONS=50000 hack/with-tools control-plane go test -timeout 3h -count 1 -v -run TestScheduler ./test/e2e

test-faults-long: ## Hold the promises through 100,000 seeds of faults, or SEEDS
	go test -timeout 6h -count 1 -run TestPromises ./internal/sim -seeds $(or $(SEEDS),100000)

test-waste-long: ## Judge 20,000 ordinary clusters for waste, or SEEDS
	go test -timeout 12h -count 1 -run TestOrdinaryClusters ./internal/sim/waste -seeds $(or $(SEEDS),20000)

test-safeguards: ## Take each safeguard out in turn, and see the fault simulation catch it
	go test -timeout 1h -count 1 -v -run TestEachMissingSafeguardIsCaught ./internal/sim -safeguards

SOAK ?= 1h
soak: ## Churn on a real control plane for SOAK=1h, and check that heap and goroutines stay flat
	@BELLOWS_SOAK='$(SOAK)' hack/with-tools control-plane go test -timeout 0 -count 1 -v -run '^TestSoak$$' ./test/e2e

FUZZ ?= .
FUZZTIME ?= 10s
fuzz: ## Run each fuzz target that matches FUZZ, for FUZZTIME=10s
	@grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z]*' internal | sed 's|/[^/]*:func | |' | grep -e '$(FUZZ)' | \
		while read -r dir name; do echo "$$dir $$name"; go test -run '^$$' -fuzz "^$$name\$$" -fuzztime '$(FUZZTIME)' $(TESTFLAGS) "./$$dir" || exit; done

lint: ## Run go vet and golangci-lint, and check that go.mod is tidy
	go vet $(PACKAGES)
	@hack/with-tools lint golangci-lint run $(PACKAGES)
	go mod tidy -diff
ifeq ($(PACKAGES),./...)
	go -C hack/release vet ./...
	@cd hack/release && ../with-tools lint golangci-lint run ./...
	go -C hack/release mod tidy -diff
	go -C test/controllers vet ./...
	@# The other linters would analyse all of Cluster API and OpenShift. This module needs its one replace.
	@cd test/controllers && ../../hack/with-tools lint golangci-lint run --fast-only --disable gomoddirectives ./...
	go -C test/controllers mod tidy -diff
endif

bench: ## Run the benchmarks, one package at a time
	go test -p 1 -run '^$$' -bench '$(BENCH)' -benchmem -timeout 30m $(PACKAGES)

# Karpenter listens on every interface, so it plays in a network namespace that has only loopback.
ISOLATED = unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' sh

compare: ## Play Bellows, cluster-autoscaler at PEER=PATH and Karpenter at KARPENTER=PATH in turn, on a real control plane
	@for peer in '$(PEER)' '$(KARPENTER)'; do test -z "$$peer" -o -x "$$peer" || { echo "$$peer is not a program" >&2; exit 2; }; done
	@test -z '$(KARPENTER)' -o -d '$(KARPENTER_CRDS)' || { echo 'KARPENTER needs KARPENTER_CRDS=FOLDER, with its CustomResourceDefinitions' >&2; exit 2; }
	@go mod download
	@BELLOWS_COMPARE=true BELLOWS_PEER='$(abspath $(PEER))' BELLOWS_KARPENTER='$(abspath $(KARPENTER))' \
		BELLOWS_KARPENTER_CRDS='$(abspath $(KARPENTER_CRDS))' hack/with-tools control-plane $(if $(KARPENTER),$(ISOLATED)) \
		go test -vet=off -run '^$$' -bench 'BesideClusterAutoscaler/$(ROUNDS)' -benchtime 1x -timeout 6h ./test/e2e

image: ## Build the image into dist, with no container engine
	@$(RELEASE) image

push: ## Build the image and push it to IMAGE=REGISTRY/REPOSITORY[:TAG]
	@$(RELEASE) -image '$(IMAGE)' push

dist: ## Build archives of the binary into dist, with checksums
	@$(RELEASE) dist

proto: ## Regenerate the gRPC code from the .proto files
	@PINNED_TOOLS=true hack/with-tools proto buf generate --template hack/buf.gen.yaml
