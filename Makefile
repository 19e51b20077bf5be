export PATH := $(HOME)/.cargo/bin:$(PATH)

.PHONY: build demo test lint fuzz bench install dist test-install

PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
# The oldest glibc that the packages run on: RHEL 8's.
GLIBC = 2.28

build:
	scripts/install-packages build
	cargo build --release --locked

demo: build
	scripts/install-packages demo
	scripts/demo

# The end-to-end tests run the release build, which is what users get.
test: build
	scripts/install-packages demo test
	scripts/install-stacks
	FABTRACE_TEST_BUILD=$(CURDIR)/target/release cargo test --workspace --locked --no-fail-fast

lint:
	scripts/install-packages build lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --features fabtrace-fuzz/targets --locked -- -D warnings
	git grep -lE '^#!/bin/(ba)?sh|^# shellcheck shell' ':!*.md' | xargs shellcheck -x

fuzz:
	scripts/install-packages build fuzz
	fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: build
	scripts/install-packages demo test bench
	scripts/install-stacks
	set -e; for benchmark in $$(find bench -maxdepth 1 -type f -executable | sort); do echo "== $$benchmark"; $$benchmark; done

# It needs cargo and a C compiler, and installs no package, so that it works without root.
install:
	cargo build --release --locked
	packaging/install target/release "$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)"

dist:
	scripts/install-packages build
	packaging/build-portable $(GLIBC)
	packaging/pack target/portable/build $(GLIBC) target/dist

# Each of these is a whole build of its own.
test-install: dist
	packaging/try-cargo-install
