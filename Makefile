VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS   := -X main.version=$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
FUZZTIME  ?= 30s
TIMEOUT   ?= 30m
TESTFLAGS ?=
BENCHFLAGS ?=

.PHONY: build test soak lint demo bench fuzz dist clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/tableroute ./cmd/tableroute

# The integration tests build the binary themselves, which Go's test cache cannot see.
# They note in SKIP_LOG each server or tool that they had to do without.
test:
	@export SKIP_LOG=$$(mktemp); trap 'sort -u "$$SKIP_LOG"; rm -f "$$SKIP_LOG"' EXIT; \
	go test -count=1 -timeout $(TIMEOUT) $(TESTFLAGS) ./...

soak:
	@TABLEROUTE_SOAK=1 $(MAKE) test TIMEOUT=3h

lint:
	go vet ./...
	.ci/golangci-lint run
	.ci/apidiff

demo:
	@go run ./integration/demo

bench:
	@go run ./integration/bench $(BENCHFLAGS)

# By default Go spends up to a minute on shrinking each input that reaches new code, and fuzzes nothing meanwhile.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $$package; \
		done; \
	done

dist:
	@mkdir -p '$(DIST)'
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=tableroute-$(VERSION)-$$os-$$arch; \
		echo "$(DIST)/$$name.tar.gz"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o "$(DIST)/$$name/tableroute" ./cmd/tableroute; \
		cp -R LICENSE README.md docs "$(DIST)/$$name"; \
		tar -C '$(DIST)' -czf "$(DIST)/$$name.tar.gz" $$name; \
		rm -r "$(DIST)/$$name"; \
	done
	@cd '$(DIST)' && $$(command -v sha256sum || echo shasum -a 256) tableroute-$(VERSION)-*.tar.gz >SHA256SUMS

clean:
	rm -rf bin dist
