# shellcheck shell=bash
# Sourced after scripts/setup.sh: unpacks Debian's arm64 kernel, for tests/arm/guest.py to boot.

ARM_KERNEL=$LIBPROF_CACHE/arm64-kernel

# Leaves `vmlinuz` and a few `modules` in $ARM_KERNEL. $PROF_ARM_KERNEL may name another
# meta-package, such as linux-image-6.12-arm64.
provide_arm_kernel() {
  local wanted=${PROF_ARM_KERNEL:-linux-image-arm64}
  need qemu-system-arm=qemu-system-aarch64 cpio=cpio
  if [[ -f $ARM_KERNEL/.complete && $(<"$ARM_KERNEL/.complete") == "$wanted" ]]; then return; fi
  local work=$ARM_KERNEL/work package
  rm -rf "$ARM_KERNEL"
  mkdir -p "$work/lists/partial" "$ARM_KERNEL/modules"
  # With lists of its own, apt leaves the system's architectures as they are.
  local apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Languages=none
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Dir::State::status=/dev/null
    -o "APT::Sandbox::User=$(id -un)")
  apt-get "${apt[@]}" update || true
  package=$(apt-cache "${apt[@]}" depends "$wanted" | sed -n 's/^ *Depends: linux-image-//p')
  (cd "$work" && apt-get "${apt[@]}" download "linux-image-$package") ||
    die "could not download the kernel that $wanted stands for"
  dpkg-deb --fsys-tarfile "$work"/*.deb |
    tar -x -C "$work" --wildcards '*/vmlinuz-*' '*/kernel/fs/*' '*/kernel/net/9p/*' \
      '*/kernel/drivers/virtio/*' || die "could not unpack linux-image-$package"
  find "$work" -name 'vmlinuz-*' -exec mv {} "$ARM_KERNEL/vmlinuz" \;
  find "$work" -regextype posix-extended -regex '.*/(9p|virtio|netfs|fscache)[^/]*\.ko(\.xz)?' \
    -exec mv -t "$ARM_KERNEL/modules" {} +
  find "$ARM_KERNEL/modules" -name '*.xz' -exec unxz {} +
  rm -rf "$work"
  echo "$wanted" >"$ARM_KERNEL/.complete"
}
