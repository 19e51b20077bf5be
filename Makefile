export PATH := $(HOME)/.cargo/bin:$(PATH)

.PHONY: build demo test lint bench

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
	cargo clippy --workspace --all-targets --locked -- -D warnings
	git grep -lE '^#!/bin/(ba)?sh|^# shellcheck shell' | xargs shellcheck -x
