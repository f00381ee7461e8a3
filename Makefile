.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help demo test test-oldest lint run certs manifests schema binary image bench

IMAGE ?= localhost/podplacer:$(VERSION)
# Docker comes last because its client is often installed without an engine.
ENGINE ?= $(shell command -v podman || command -v buildah || command -v docker)
CARGO_TARGET_DIR ?= target

CHART := deploy/helm/podplacer
VERSION := $(shell sed -n 's/^appVersion: //p' $(CHART)/Chart.yaml)
# Where `make manifests` writes. The drift test points it at an empty directory.
OUT := .
HOST = $(shell rustc --print host-tuple)
BINARY = $(CARGO_TARGET_DIR)/$(HOST)/dist/podplacer

# Naming the target keeps the flag away from procedural macros, which cannot be static.
as_in_image = RUSTFLAGS="-C target-feature=+crt-static" cargo $(1) --locked --profile dist --target $(HOST)
# Runs a pinned program, installing it first if need be.
tool = bin=$$(tests/tools.sh $(1)) && "$$bin/$(1)"
render = { echo '\# Generated from $(CHART) by `make manifests`. Do not edit.'; \
	$(call tool,helm) template podplacer $(CHART) --namespace podplacer-system --kubeconfig /dev/null $(1); }

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Show where workloads land without and with podplacer, on a real control plane
	cargo build --locked --bin podplacer --example demo
	@cargo run --locked --quiet --example demo

# Each control plane takes 450 MB.
test test-oldest: export RUST_TEST_THREADS ?= 2
test: ## Run every test, the end-to-end ones too
	@tests/tools.sh >/dev/null
	cargo test --locked --no-fail-fast -- --include-ignored

# Tests whose names hold one of these need Kubernetes 1.34, or Helm 4, which also wrote the manifests.
NEEDS_NEWER := fallback:: demo:: import::adoption import::property the_guide_leads helm_4 the_generated_files_have_not_drifted

test-oldest: export PODPLACER_OLDEST := 1
test-oldest: export KUBEBUILDER_ASSETS :=
test-oldest: ## Run the end-to-end tests on Kubernetes 1.30 with Helm 3 (ONLY=names)
	@tests/tools.sh >/dev/null
	@echo "Left out, since they need a newer Kubernetes or Helm:"
	@cargo test --locked --quiet --test e2e -- --list $(NEEDS_NEWER)
	cargo test --locked --test e2e -- --include-ignored $(addprefix --skip ,$(NEEDS_NEWER)) $(ONLY)

lint: ## Check formatting, imports, Rust, dependencies, shell scripts, workflows and the chart
	cargo fmt --check
	tests/layers.sh
	cargo clippy --locked --all-targets -- -D warnings
	$(call tool,cargo-deny) --locked check --deny warnings licenses bans sources
	$(call tool,shellcheck) .ci/run tests/*.sh
	$(call tool,actionlint) .github/workflows/*.yaml
	$(call tool,helm) lint --strict --quiet --kubeconfig /dev/null $(CHART)

run: certs ## Serve an example policy on https://127.0.0.1:8443
	KUBECONFIG= cargo run --locked -- serve --policy deploy/policies/shipwright.yaml --tls-cert certs/tls.crt --tls-key certs/tls.key

certs: certs/tls.crt ## Write a self-signed certificate for localhost to certs/

certs/tls.crt:
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=localhost \
		-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
		-keyout certs/tls.key -out $@

manifests: ## Generate the plain manifests from the chart
	@mkdir -p "$(OUT)/deploy/manifests" "$(OUT)/certs"
	@$(call render) >"$(OUT)/deploy/manifests/podplacer.yaml"
	@$(call render,--set tls.certManager=true --show-only templates/cert-manager.yaml) >"$(OUT)/certs/cert-manager.yaml"

schema: ## Generate the policy's JSON Schema
	schema=$$(cargo run --locked -q -- schema) && printf '%s\n' "$$schema" >deploy/policy.schema.json

binary:
	@case $(HOST) in *-linux-*) ;; *) echo "this needs Linux: it packs a binary built here" >&2; exit 1;; esac
	$(call as_in_image,build)

image: ## Build the image (IMAGE=name:tag, ENGINE=podman|buildah|docker)
	@test -n "$(ENGINE)" || { echo "make image needs podman, buildah or docker" >&2; exit 1; }
	$(MAKE) binary
	install -D -m 755 "$(BINARY)" "$(CARGO_TARGET_DIR)/image/podplacer"
	$(ENGINE) build --file deploy/Dockerfile --tag $(IMAGE) "$(CARGO_TARGET_DIR)/image"

bench: ## Measure throughput, latency and memory (ONLY=parts)
	@command -v h2load >/dev/null || { echo "make bench needs h2load (Debian: nghttp2-client)" >&2; exit 1; }
	@tests/tools.sh >/dev/null
	$(call as_in_image,bench) --bench podplacer -- $(ONLY)

include deploy/release.mk
