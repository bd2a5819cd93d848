#!/bin/sh
# Runs once the chassis ID has picked 2OU2N-ARM. Set up here what only that chassis has.
echo "This is one of two nodes in a 2 OU enclosure."
