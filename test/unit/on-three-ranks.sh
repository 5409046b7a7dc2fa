# Runs a copy of a test program, since the ranks' user may not be able to reach the build folder.
set -euo pipefail
launcher=$(cd "$(dirname "$0")/../../tools" && pwd)/mpirun-here
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
cp "$1" "$folder/tests"
cd "$folder"
"$launcher" -n 3 ./tests --gtest_brief=1
