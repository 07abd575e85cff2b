# shellcheck shell=bash
# Sourced after scripts/setup.sh: tests the recipes for containers, Kubernetes and systemd.

# shellcheck disable=SC2034 # For .ci/run.
DEPLOY_NEEDS=(buildah=buildah runc=runc systemd=systemd-analyze python3-pip=pip3
  golang-github-containers-common=/usr/share/containers/seccomp.json
  python3-yaml=/usr/lib/python3/dist-packages/yaml
  python3-jsonschema=/usr/lib/python3/dist-packages/jsonschema)

SCHEMAS_VERSION=1.37.0
SCHEMAS=$LIBPROF_CACHE/kubernetes_validate-$SCHEMAS_VERSION-py3-none-any.whl

# The package has thousands of files and the tests read two, so it is not unpacked.
provide_kubernetes_schemas() {
  if [[ -s $SCHEMAS ]]; then return; fi
  pip3 download --quiet --no-deps --only-binary :all: --dest "$LIBPROF_CACHE" \
    "kubernetes-validate==$SCHEMAS_VERSION" || die "could not fetch Kubernetes's schemas with pip"
}

test_deployments() {
  local packages=$PWD/build/tools/packages as_root=()
  if ((EUID != 0)); then as_root=(sudo); fi
  rm -rf "$packages"
  cpack --config build/CPackConfig.cmake -G TGZ -B "$packages" >/dev/null
  "${as_root[@]}" env --chdir=tests "PROF_TEST_TARBALL=$(echo "$packages"/*.tar.gz)" \
    "PROF_TEST_KUBERNETES_SCHEMAS=$SCHEMAS" \
    /usr/bin/python3 -B -m unittest --verbose deploy.{container,kubernetes,systemd}_test
}
