name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # Debian packages Chromium itself; Ubuntu has only a snap
    timeout-minutes: 90
    env:
      HF_HOME: /tmp/huggingface
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Chromium
        run: apt-get update -qq && apt-get install -y -qq chromium
      - name: Cache the language models
        uses: actions/cache@v4
        with:
          path: /tmp/huggingface/hub
          key: hub-v1 # change it when a chapter or a test needs another model
      - name: Install torch without CUDA
        run: python -m venv .venv && .venv/bin/pip install torch --index-url https://download.pytorch.org/whl/cpu
      - name: Lint, run the notebooks, and run pytest
        run: make test
