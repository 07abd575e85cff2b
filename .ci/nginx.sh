# shellcheck shell=bash
# Sourced after scripts/setup.sh: puts nginx on PATH. Installing Debian's package would start a
# service, so it is only unpacked.

provide_nginx() {
  need curl=curl
  if have nginx; then return; fi
  local folder=$LIBPROF_CACHE/nginx
  if [[ ! -x $folder/usr/sbin/nginx ]]; then
    mkdir -p "$folder"
    apt_get update || true
    (cd "$folder" && apt-get -qq download nginx && dpkg-deb --extract nginx_*.deb .) ||
      die "could not download nginx"
  fi
  PATH=$PATH:$folder/usr/sbin
  nginx -v || die "the unpacked nginx does not run; install nginx"
}
