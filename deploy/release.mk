# What the workflows in .github/ call. docs/testing.md says which of these have ever run.
.PHONY: toolchain check-tag archive chart login publish publish-image publish-chart publish-files

# Such as ghcr.io/OWNER. An owner's name may have capitals, and an image's may not.
registry = $(shell echo '$(or $(REGISTRY),$(error set REGISTRY to where the image goes))' | tr A-Z a-z)
published_image = $(registry)/podplacer:$(VERSION)

# The files of a release.
FILES := $(CARGO_TARGET_DIR)/files
STAGING := $(CARGO_TARGET_DIR)/staging
ARCHITECTURES := amd64 arm64
ARCH = $(subst x86_64,amd64,$(subst aarch64,arm64,$(firstword $(subst -, ,$(HOST)))))
archive_of = $(FILES)/podplacer-$(VERSION)-linux-$(1).tar.gz
cargo_field = $(shell sed -n 's/^$(1) = "\(.*\)"$$/\1/p' Cargo.toml)

# A newer Clippy would find new faults.
toolchain:
	rustup toolchain install $(call cargo_field,rust-version) --profile minimal --component clippy,rustfmt
	rustup override set $(call cargo_field,rust-version)

check-tag:
	@for version in $(VERSION) $(call cargo_field,version) $$(sed -n 's/^version: //p' $(CHART)/Chart.yaml); do \
		test "$$TAG" = "v$$version" || { echo "TAG is '$$TAG', but Cargo.toml or Chart.yaml says $$version" >&2; exit 1; }; \
	done

archive: binary ## Pack a static binary for this machine's architecture
	@mkdir -p "$(FILES)"
	tar -czf "$(call archive_of,$(ARCH))" LICENSE -C "$(dir $(BINARY))" podplacer

chart: ## Pack the chart, with the image in REGISTRY as its default
	rm -rf "$(STAGING)/chart" && mkdir -p "$(STAGING)" && cp -R $(CHART) "$(STAGING)/chart"
	sed -i '/^# No image is published/d; s|localhost/podplacer|$(registry)/podplacer|' "$(STAGING)/chart/values.yaml"
	$(call tool,helm) package "$(STAGING)/chart" --destination "$(FILES)"

login: credentials = --username "$$REGISTRY_USER" --password-stdin $(firstword $(subst /, ,$(registry)))
login:
	printenv REGISTRY_TOKEN | $(ENGINE) login $(credentials)
	printenv REGISTRY_TOKEN | { $(call tool,helm) registry login $(credentials); }

# It needs each architecture's archive. The release comes last, so that it never names what is missing.
publish: check-tag ## Publish the image, the chart and the binaries (TAG=vVERSION, REGISTRY=host/owner)
	$(MAKE) publish-image
	$(MAKE) publish-chart
	$(MAKE) publish-files

# With podman or buildah. Nothing runs in the image, so one machine packs both architectures.
publish-image:
	$(ENGINE) manifest rm $(published_image) 2>/dev/null || true
	for arch in $(ARCHITECTURES); do \
		mkdir -p "$(STAGING)/$$arch" && tar -xzf "$(call archive_of,$$arch)" -C "$(STAGING)/$$arch" podplacer && \
		$(ENGINE) build --platform linux/$$arch --manifest $(published_image) --file deploy/Dockerfile "$(STAGING)/$$arch" || exit; \
	done
	$(ENGINE) manifest push --all $(published_image) docker://$(published_image)

publish-chart: chart
	$(call tool,helm) push "$(FILES)/podplacer-$(VERSION).tgz" oci://$(registry)/charts

publish-files:
	cd "$(FILES)" && sha256sum podplacer-$(VERSION)[-.]* >SHA256SUMS
	gh release create v$(VERSION) --verify-tag --generate-notes "$(FILES)"/podplacer-$(VERSION)[-.]* "$(FILES)/SHA256SUMS"
