# One setting of these for the binary, the tests and the linter lets them all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(strip $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath)

PACKAGES ?= ./...
BENCH ?= .

.PHONY: help build test test-scheduler-long lint bench

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/bellows
	go build -o bin/bellows ./cmd/bellows

test: ## Run every test, the end-to-end ones on a real control plane
	@hack/with-tools control-plane go test -timeout 20m $(TESTFLAGS) $(PACKAGES)

test-scheduler-long: ## Compare 50,000 pods with the real kube-scheduler
	@BELLOWS_SCHEDULER_COMPARISONS=50000 hack/with-tools control-plane go test -timeout 3h -count 1 -v -run TestScheduler ./test/e2e

lint: ## Run go vet and golangci-lint, and check that go.mod is tidy
	go vet $(PACKAGES)
	@hack/with-tools lint golangci-lint run $(PACKAGES)
	go mod tidy -diff

bench: ## Run the benchmarks, one package at a time
	go test -p 1 -run '^$$' -bench '$(BENCH)' -benchmem -timeout 30m $(PACKAGES)
