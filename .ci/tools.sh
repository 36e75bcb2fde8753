# What the scripts in this folder share. Source it from the repository's root.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/runcore-ci"

step() { printf '\n== %s\n' "$1"; }

# apt_install PACKAGE...: installs those of Debian's packages that are missing.
apt_install() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# conda_folder NAME ARGUMENT...: prints a folder that holds these packages of conda-forge, which it installs once.
conda_folder() {
  local folder="$cache/$1"
  shift
  if [[ $(cat "$folder/complete" 2>/dev/null) != "$*" ]]; then
    command -v micromamba >/dev/null || { echo 'micromamba is needed for the checks of other platforms' >&2; return 1; }
    rm -rf "$folder"
    micromamba create -y -q -p "$folder" -c conda-forge "$@" >&2 || return 1
    echo "$*" >"$folder/complete"
  fi
  echo "$folder"
}

# Prints the folder of a Rust that has the standard libraries of other platforms.
cross_rust() {
  local targets=(x86_64-pc-windows-msvc aarch64-unknown-linux-gnu aarch64-apple-darwin wasm32-unknown-unknown)
  conda_folder rust rust=1.94.0 "${targets[@]/#/rust-std-}"
}

# Makes cargo that Rust, with a folder of its own and no optimiser, which would take longer than the tests do.
use_cross_rust() {
  local rust
  rust=$(cross_rust)
  export PATH="$rust/bin:$rust/lib/rustlib/x86_64-unknown-linux-gnu/bin:$PATH"
  export CARGO_TARGET_DIR="$PWD/target/cross" CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0
  export CARGO_INCREMENTAL=0
}

# expect_sample_rows COMMAND...: fails unless a history example prints the sample's merged feature.
expect_sample_rows() {
  "$@" examples/sample/events.jsonl | tr -d '\r' | grep -Ex 'feature #41 changed [0-9a-f]{7} [$]0[.]61'
}
