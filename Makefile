export PATH := $(HOME)/.cargo/bin:$(PATH)

.PHONY: build demo test test-lab lint fuzz bench install dist test-install

PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
# The oldest glibc that the packages run on: RHEL 8's.
GLIBC = 2.28
# The end-to-end tests run the release build, which is what users get.
CARGO_TEST = FABTRACE_TEST_BUILD=$(CURDIR)/target/release \
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER=$(CURDIR)/scripts/with-namespaces \
	cargo test --workspace --locked --no-fail-fast

build:
	scripts/install-packages build
	cargo build --release --locked

demo: build
	scripts/install-packages demo
	scripts/demo

test: build
	scripts/install-packages demo test
	$(CARGO_TEST)

# The tests that are marked #[ignore = "needs ..."]. The two that are skipped are tools, and no tests.
test-lab: build
	scripts/install-packages demo test test-lab
	scripts/install-stacks
	$(CARGO_TEST) -- --ignored --exact --skip faults::victim --skip renew_the_measurements_of_2_6

lint:
	scripts/install-packages build lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --features fabtrace-fuzz/targets --locked -- -D warnings
	git grep -lE '^#!/bin/(ba)?sh|^# shellcheck shell' ':!*.md' | xargs shellcheck -x

fuzz:
	scripts/install-packages build fuzz
	fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: build
	scripts/install-packages demo test test-lab bench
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
