name: macos

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  seatbelt:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --locked
      - name: The profile loads
        run: (target/debug/keepon doctor || true) | grep 'Seatbelt limits'
      - run: cargo +1.95 test --locked -p keepon-sandbox
      - run: cargo +1.95 test --locked -p keepon --test binary -- 'sandbox::' 'guard::'
