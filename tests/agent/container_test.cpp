#include "agent/container.h"

#include <string>

#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("a container's id is found in its cgroup, or in Docker's mounts") {
  const std::string id(64, 'a');
  const std::string mount =
      "1 2 8:1 /var/lib/docker/containers/" + id + "/hostname /etc/hostname rw\n";
  CHECK(ContainerIdIn("0::/kubepods.slice/cri-containerd-" + id + ".scope\n", "") == id);
  CHECK(ContainerIdIn("0::/\n", mount) == id);
  CHECK(ContainerIdIn("0::/\n", mount + "3 2 8:1 /var/lib/kubelet/pods/x /etc/hosts rw\n").empty());
  CHECK(ContainerIdIn("0::/user.slice\n", "").empty());
}

}  // namespace
}  // namespace prof
