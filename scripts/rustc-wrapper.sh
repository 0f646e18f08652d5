#!/usr/bin/env bash
# Leaves tests and examples unoptimized, which saves minutes. A profile cannot name one target.
case " $* " in
*" --crate-name agentlib_pass "*) exec "$@" ;;
*" --test "* | *" examples/"*) exec "$@" -C opt-level=0 ;;
*) exec "$@" ;;
esac
