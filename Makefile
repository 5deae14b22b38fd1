VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

GOLANGCI_LINT := bin/golangci-lint-v2.16.0
WORKFLOWCHECK := bin/workflowcheck-v0.6.0

# The packages that import the Temporal server take minutes to compile, and are tested through the binary.
UNIT_PACKAGES = $(shell go list ./... | grep -Ev '/(cmd/.*|internal/platform/temporalserver|internal/testutil/harness)$$')

# With the build tag services, the tests of these packages run on PostgreSQL instead of SQLite.
SQL_PACKAGES = $(addprefix ./internal/,platform/db platform/coordination events/journal mirror/catalog citations/catalog script)

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
GO_BUILD = CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: help build install dist run demo test test-race test-services fuzz lint bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/wikiflow
	$(GO_BUILD) -o bin/wikiflow ./cmd/wikiflow

install: build ## Install it in PREFIX/bin: ~/.local/bin, or for root /usr/local/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/wikiflow '$(DESTDIR)$(PREFIX)/bin'

dist: $(PLATFORMS:%=dist-%) ## Build static binaries for PLATFORMS, in archives with checksums
	cd dist && shasum -a 256 $(foreach platform,$(PLATFORMS),wikiflow-$(VERSION)-$(platform).*) > SHA256SUMS

dist-%: NAME = wikiflow-$(VERSION)-$*
dist-%:
	rm -rf dist/$(NAME) dist/$(NAME).*
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(GO_BUILD) -trimpath -o dist/$(NAME)/ ./cmd/wikiflow
	git archive HEAD README.md CHANGELOG.md CONTRIBUTING.md docs deploy | tar -x -C dist/$(NAME)
	cd dist && $(if $(filter windows-%,$*),zip -qr $(NAME).zip,tar -czf $(NAME).tar.gz) $(NAME)

run: build ## Run the service, at http://127.0.0.1:8080
	bin/wikiflow serve

demo: build ## Run the service with a fake wiki, which needs no network
	CGO_ENABLED=0 go run ./cmd/demo bin/wikiflow

test: ## Run the tests that need only Go and git
	go test $(TESTFLAGS) $(UNIT_PACKAGES)

# The race detector multiplies memory use, so the tests of memory limits are skipped. It also enables pointer checks, which
# slow down SQLite several times.
test-race: ## Run the same tests with the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -gcflags='modernc.org/...=-d=checkptr=0' -skip Memory -timeout 20m $(TESTFLAGS) $(UNIT_PACKAGES)

test-services: build ## Test the binary, with real Temporal, MediaWiki, Gitea, PostgreSQL, RabbitMQ, nginx, Varnish and Chromium
	CGO_ENABLED=0 go test -tags services -count 1 -timeout 20m ./e2e $(SQL_PACKAGES)

fuzz: ## Fuzz each parser for FUZZTIME; a failing input is saved under testdata
	@grep -rE '^func Fuzz' --include '*_test.go' internal | sed -E 's#/[^/]*:func (Fuzz[A-Za-z]+).*# \1#' | while read -r package name; do \
		go test ./$$package -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),30s) || exit; done

lint: $(GOLANGCI_LINT) $(WORKFLOWCHECK) ## Run golangci-lint and workflowcheck
	CGO_ENABLED=0 $(GOLANGCI_LINT) run
	CGO_ENABLED=0 $(WORKFLOWCHECK) ./workflows

bench: build ## Run the benchmarks; docs/performance.md describes the variables
	CGO_ENABLED=0 go test -tags services ./bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 2h \
		-long-history '$(abspath $(LONG))' -short-history '$(abspath $(SHORT))' -articles '$(abspath $(ARTICLES))' \
		-timburr '$(abspath $(TIMBURR))' -log2amqp '$(abspath $(LOG2AMQP))' -wikiwho '$(abspath $(WIKIWHO))'

$(GOLANGCI_LINT): MODULE = github.com/golangci/golangci-lint/v2/cmd/golangci-lint
$(WORKFLOWCHECK): MODULE = go.temporal.io/sdk/contrib/tools/workflowcheck
$(GOLANGCI_LINT) $(WORKFLOWCHECK):
	GOBIN='$(CURDIR)/bin' go install $(MODULE)@$(lastword $(subst -, ,$@))
	mv bin/$(notdir $(MODULE)) $@
