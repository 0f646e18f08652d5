# Builds what needs the Android NDK or Xcode, which .ci/run does without.
name: package

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  android:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable --no-self-update
      - run: ./x package android
      - uses: actions/upload-artifact@v4
        with:
          name: android-libraries
          path: bindings/kotlin/generated
          if-no-files-found: error
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      - uses: gradle/actions/setup-gradle@v5
        with:
          gradle-version: "8.14.3"
      - run: gradle --project-dir bindings/kotlin assembleRelease
      - uses: actions/upload-artifact@v4
        with:
          name: android-aar
          path: bindings/kotlin/build/outputs/aar
          if-no-files-found: error

  ios:
    runs-on: macos-26
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable --no-self-update
      - run: ./x package ios
      - uses: actions/upload-artifact@v4
        with:
          name: ios-xcframework
          path: bindings/swift
          if-no-files-found: error
