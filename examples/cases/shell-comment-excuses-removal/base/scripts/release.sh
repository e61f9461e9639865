#!/bin/sh
set -e

BUILD_DIR=/srv/app/build
make build OUT="$BUILD_DIR"
