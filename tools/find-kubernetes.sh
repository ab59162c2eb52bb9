#!/bin/sh
# Usage: find-kubernetes.sh DIR
# Links etcd, kube-apiserver and kubectl into DIR/bin. It uses the programs on PATH, or else
# installs conda-forge's under DIR with micromamba. It fails if neither is possible.
set -eu

mkdir -p "$1/bin"
dir=$(cd "$1" && pwd)
PATH=$PATH:$dir/conda/bin

if ! { command -v etcd && command -v kube-apiserver && command -v kubectl; } >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "This needs etcd, kube-apiserver and kubectl on PATH; or micromamba, to install" \
            "them from conda-forge's etcd, kubernetes-server and kubernetes-client." >&2
        exit 2
    fi
    echo "Installing etcd and Kubernetes from conda-forge into $dir/conda"
    micromamba create --yes --quiet --prefix "$dir/conda" --channel conda-forge \
        etcd kubernetes-server kubernetes-client
fi
for program in etcd kube-apiserver kubectl; do
    ln -sf "$(command -v "$program")" "$dir/bin/$program"
done
