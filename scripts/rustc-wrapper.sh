#!/usr/bin/env bash
# Leaves the integration tests' own code unoptimized, which saves minutes. A profile cannot name one target.
case " $* " in
*" --crate-name it "*) exec "$@" -C opt-level=0 ;;
*) exec "$@" ;;
esac
