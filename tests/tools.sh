#!/usr/bin/env bash
# Prints one directory that holds the pinned programs which the tests, the demo and the lints run.
#
#   tests/tools.sh              all but actionlint, shellcheck and cargo-deny, which only `make lint` runs
#   tests/tools.sh helm etcd    at least these
#
# Each comes from the first of:
#   1. $KUBEBUILDER_ASSETS, if it has a program of that name;
#   2. conda-forge, if micromamba, mamba or conda is installed. It has no promtool, so that one
#      is unpacked from the distribution's package, in whatever version apt offers;
#   3. its project's release, checked against the checksum file published with it.
#      With $PODPLACER_TOOLS_MIRROR set, https://HOST/PATH is read from $PODPLACER_TOOLS_MIRROR/HOST/PATH.
#
# With $PODPLACER_OLDEST set, Kubernetes and Helm are the oldest that `make test-oldest` tries.
#
# They are kept in ${XDG_CACHE_HOME:-~/.cache}/podplacer/tools, which is safe to delete.
set -euo pipefail

KUBERNETES=1.34.3 HELM=4.2.0
[[ -z ${PODPLACER_OLDEST:-} ]] || KUBERNETES=1.30.3 HELM=3.19.0
readonly KUBERNETES HELM ETCD=3.4.16 PROMETHEUS=2.34.0 ACTIONLINT=1.7.12 SHELLCHECK=0.11.0 CARGO_DENY=0.19.0
readonly FOR_TESTS=(etcd kube-apiserver kube-controller-manager kube-scheduler kubectl helm promtool)
readonly ALL=("${FOR_TESTS[@]}" actionlint shellcheck cargo-deny)
readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/podplacer/tools

fail() {
  echo "tests/tools.sh: $*" >&2
  exit 1
}

conda_package() {
  case $1 in
    etcd) echo "etcd=$ETCD" ;;
    kube-*) echo "kubernetes-server=$KUBERNETES" ;;
    kubectl) echo "kubernetes-client=$KUBERNETES" ;;
    helm) echo "kubernetes-helm=$HELM" ;;
    actionlint) echo "actionlint=$ACTIONLINT" ;;
    shellcheck) echo "shellcheck=$SHELLCHECK" ;;
    cargo-deny) echo "cargo-deny=$CARGO_DENY" ;;
  esac
}

# One environment a package, so that asking for one tool never fetches the rest.
from_conda() {
  local tool=$1 installer=$2 package prefix
  package=$(conda_package "$tool")
  prefix=$CACHE/conda/${package/=/-}
  if [[ ! -e $prefix/.complete ]]; then
    echo "Installing $package from conda-forge" >&2
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2 ||
      fail "$installer could not install $package"
    touch "$prefix/.complete"
  fi
  ln -sf "$prefix/bin/$tool" "$bin/$tool"
}

# Debian 12 has promtool in the package prometheus; later releases split it off.
apt_package_of_promtool() {
  command -v apt-cache >/dev/null || return
  apt-cache search --names-only '^(promtool|prometheus)$' | cut -d' ' -f1 | sort -r | grep -m1 .
}

# Unpacking, unlike installing, needs no root and starts no service. It fails if apt's lists are stale.
promtool_from_apt() {
  local package
  package=$(apt_package_of_promtool) || return
  echo "Unpacking promtool from the apt package $package" >&2
  (cd "$scratch" && apt-get download -qq "$package" >&2) &&
    dpkg-deb --extract "$scratch/$package"_*.deb "$scratch/deb" &&
    mv "$scratch/deb/usr/bin/promtool" "$bin/promtool"
}

download() {
  local url=${PODPLACER_TOOLS_MIRROR:-https:/}/$1
  curl --fail --silent --show-error --location --retry 3 --output "$2" "$url" || fail "could not download $url"
}

# A checksum file has lines of "DIGEST  NAME", or, from Kubernetes and cargo-deny, a bare digest.
download_verified() {
  local url=$1 checksums=$2 file=$3 published actual
  download "$checksums" "$scratch/checksums"
  download "$url" "$file"
  published=$(awk -v name="${url##*/}" 'NF == 1 || $2 == name { print $1; exit }' "$scratch/checksums")
  [[ -n $published ]] || fail "$checksums does not list ${url##*/}"
  read -r actual _ < <(sha256sum "$file")
  [[ $actual == "$published" ]] || fail "$url has the SHA-256 $actual, but $checksums says $published"
}

from_release() {
  local tool=$1 arch base url checksums member=
  case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64) arch=arm64 ;;
    *) fail "no $tool is pinned for $(uname -m): put one in \$KUBEBUILDER_ASSETS" ;;
  esac
  case $tool in
    kube*)
      url=dl.k8s.io/release/v$KUBERNETES/bin/linux/$arch/$tool
      checksums=$url.sha256
      ;;
    etcd)
      base=github.com/etcd-io/etcd/releases/download/v$ETCD
      url=$base/etcd-v$ETCD-linux-$arch.tar.gz
      checksums=$base/SHA256SUMS
      member=etcd-v$ETCD-linux-$arch/etcd
      ;;
    helm)
      url=get.helm.sh/helm-v$HELM-linux-$arch.tar.gz
      checksums=$url.sha256sum
      member=linux-$arch/helm
      ;;
    promtool)
      base=github.com/prometheus/prometheus/releases/download/v$PROMETHEUS
      url=$base/prometheus-$PROMETHEUS.linux-$arch.tar.gz
      checksums=$base/sha256sums.txt
      member=prometheus-$PROMETHEUS.linux-$arch/promtool
      ;;
    actionlint)
      base=github.com/rhysd/actionlint/releases/download/v$ACTIONLINT/actionlint_$ACTIONLINT
      url=${base}_linux_$arch.tar.gz
      checksums=${base}_checksums.txt
      member=actionlint
      ;;
    cargo-deny)
      base=cargo-deny-$CARGO_DENY-$(uname -m)-unknown-linux-musl
      url=github.com/EmbarkStudios/cargo-deny/releases/download/$CARGO_DENY/$base.tar.gz
      checksums=$url.sha256
      member=$base/cargo-deny
      ;;
    shellcheck)
      # Its releases come with no checksum file, so the system's own is the only safe one.
      ln -sf "$(command -v shellcheck || true)" "$bin/shellcheck" 2>/dev/null ||
        fail "install shellcheck (or micromamba): its releases have no checksum file to verify a download by"
      return
      ;;
  esac
  echo "Downloading $url" >&2
  if [[ -n $member ]]; then
    download_verified "$url" "$checksums" "$scratch/archive"
    tar -xzOf "$scratch/archive" "$member" >"$scratch/$tool"
  else
    download_verified "$url" "$checksums" "$scratch/$tool"
  fi
  chmod +x "$scratch/$tool"
  mv "$scratch/$tool" "$bin/$tool"
}

provide() {
  local tool=$1 installer
  if [[ -n $assets && -x $assets/$tool ]]; then
    [[ $bin/$tool -ef $assets/$tool ]] || ln -sf "$assets/$tool" "$bin/$tool"
  elif [[ -x $bin/$tool ]]; then
    return
  elif [[ $tool == promtool ]] && promtool_from_apt; then
    return 0
  elif [[ $tool != promtool ]] && installer=$(command -v micromamba || command -v mamba || command -v conda); then
    from_conda "$tool" "$installer"
  else
    from_release "$tool"
  fi
}

[[ $(uname -s) == Linux ]] || fail "the control plane runs on Linux only"
(($#)) || set -- "${FOR_TESTS[@]}"
for tool; do
  [[ " ${ALL[*]} " == *" $tool "* ]] || fail "unknown tool '$tool'; choose from: ${ALL[*]}"
done

# Other pins or other assets get another directory, so that nothing stale is ever run.
assets=${KUBEBUILDER_ASSETS:+$(realpath -m "$KUBEBUILDER_ASSETS")}
read -r key _ < <(cksum <<<"$KUBERNETES $ETCD $HELM $PROMETHEUS $ACTIONLINT $SHELLCHECK $CARGO_DENY $assets")
bin=$CACHE/bin-$key
mkdir -p "$bin"

# Tests and `make -j` call this at the same time.
exec 9>"$CACHE/lock"
flock 9
scratch=$(mktemp -d "$CACHE/download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

for tool; do
  provide "$tool"
  [[ -x $bin/$tool ]] || fail "$bin/$tool is missing after its installation"
done
echo "$bin"
