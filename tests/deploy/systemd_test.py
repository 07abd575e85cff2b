"""examples/systemd/libprof.conf: read by systemd, and its result run as a service would be."""

import re
import shutil
from typing import Any

from deploy import images
from deploy.container import Container, bind, volume
from deploy.support import EXAMPLES, Case, Process, Service, run


def calls_in(group: str) -> list[str]:
    listing = run("systemd-analyze", "syscall-filter", group)
    return [call for name in re.findall(r"^ +([@\w-]+)$", listing, re.M)
            for call in (calls_in(name) if name.startswith("@") else [name])]


def hardened() -> dict[str, Any]:
    """As SystemCallFilter=@system-service, which many units have: any other call is fatal."""
    return {"defaultAction": "SCMP_ACT_KILL_PROCESS",
            "syscalls": [{"names": calls_in("@system-service"), "action": "SCMP_ACT_ALLOW"}]}


class DropInTest(Case):
    def verify(self, level: str) -> Process:
        """This starts nothing."""
        process = self.start("systemd-analyze", "verify", "--man=no", "shop.service",
                             SYSTEMD_UNIT_PATH=str(self.folder), SYSTEMD_LOG_LEVEL=level)
        self.assertEqual(process.finish(), 0, process)
        return process

    def test_a_service_is_profiled_with_what_systemd_makes_of_it(self) -> None:
        (self.folder / "shop.service").write_text(
            "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/true\n")
        (self.folder / "shop.service.d").mkdir()
        shutil.copy(EXAMPLES / "systemd/libprof.conf", self.folder / "shop.service.d")
        self.assertEqual(self.verify("warning").err, "")
        unit = self.verify("debug").out
        variables = dict(re.findall(r"^\s*Environment: (\w+)=(.*)", unit, re.M))
        [cache] = re.findall(r"^\s*CacheDirectory: (.*)", unit, re.M)

        image = images.without_profiler("native")
        profiles = volume(self)
        container = Container(self, image, variables=variables, seccomp=hardened, mounts=[
            bind(image.root / "usr/local/lib/libprof.so", "/usr/lib/libprof.so", read_only=True),
            bind(profiles, f"/var/cache/{cache}")])
        Service(container.process).search_for(container.pid, 0.5)
        self.assertEqual(container.stop(), 0, container.process)
        self.assertNotRegex(container.process.err, "libprof: (warning|error)")
        self.check_searches(profiles, 0.5)
        for file in profiles.iterdir():
            self.assertRegex(file.name, r"^1-\d{8}-\d{6}\.jfr$")
