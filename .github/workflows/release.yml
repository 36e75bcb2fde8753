# Builds and tests each platform on a machine of its own kind. For a tag, it drafts a release with what it built.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x64, runner: ubuntu-24.04, image: quay.io/pypa/manylinux_2_28_x86_64 }
          - { name: linux-arm64, runner: ubuntu-24.04-arm, image: quay.io/pypa/manylinux_2_28_aarch64 }
          - { name: linux-x64-musl, runner: ubuntu-24.04, image: 'rust:alpine' }
          - { name: linux-arm64-musl, runner: ubuntu-24.04-arm, image: 'rust:alpine' }
          - { name: darwin-x64, runner: macos-15-intel }
          - { name: darwin-arm64, runner: macos-15 }
          - { name: win32-x64, runner: windows-2025 }
          - { name: win32-arm64, runner: windows-11-arm }
    env:
      NAME: ${{ matrix.name }}
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: dtolnay/rust-toolchain@stable
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - name: Build and test
        if: ${{ !matrix.image }}
        run: .github/build-platform.sh "$NAME"
      # A binary needs a glibc as new as the one that it was built with. This container has 2.28, as Node's own builds do.
      - name: Build and test with an old glibc
        if: contains(matrix.image, 'manylinux')
        run: >-
          docker run --rm --init -v "$PWD:/src" -w /src
          -v "$(rustc --print sysroot):/opt/rust:ro" -v "$(dirname "$(command -v node)")/..:/opt/node:ro" "$IMAGE"
          sh -c "PATH=/opt/rust/bin:/opt/node/bin:\$PATH .github/build-platform.sh $NAME"
      # Rust makes no shared library for musl unless the C library is linked dynamically.
      - name: Build and test with musl
        if: contains(matrix.image, 'alpine')
        run: >-
          docker run --rm --init -v "$PWD:/src" -w /src -e RUSTFLAGS=-Ctarget-feature=-crt-static "$IMAGE"
          sh -c "apk add build-base cmake git nodejs npm pkgconf && .github/build-platform.sh $NAME"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}
          path: dist
          if-no-files-found: error

  package:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: dtolnay/rust-toolchain@stable
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - name: Pack the crates
        run: cargo package --locked -p runcore -p runcore-postgres -p runcore-host -p runcore-cli
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Make the npm packages, and run the main job from them
        run: |
          node scripts/pack.js dist
          rm dist/*.node
          cp target/package/*.crate dist/
          version=$(node -p 'require("./package.json").version')
          cp examples/history.js "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"
          npm install --offline "$GITHUB_WORKSPACE"/dist/runcore{,-linux-x64}-"$version".tgz
          node history.js "$GITHUB_WORKSPACE/examples/sample/events.jsonl" | grep 'feature #41 changed'
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: dist
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
