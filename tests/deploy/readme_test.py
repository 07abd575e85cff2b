"""The README's commands, as they stand there but for placeholders and times."""

import re
from urllib.request import ProxyHandler, build_opener

from deploy.backend import Backend
from deploy.support import BUILD, ENVIRONMENT, SOURCE, Case, Process, Service, code_blocks, top

JAR = "build/examples/example-service.jar"


class ReadmeTest(Case):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "build").symlink_to(BUILD)
        self.profiles = self.folder / "profiles"
        # The first block builds the project, and runs this test.
        blocks = code_blocks(SOURCE / "README.md", "sh")[1:]
        self.lines = [line for block in blocks for line in block]

    def take(self, start: str, placeholders: dict[str, str] | None = None,
             **variables: str) -> Process:
        """Starts the README's one line that begins so."""
        [line] = [line for line in self.lines if line.startswith(start)]
        self.lines.remove(line)
        for placeholder, value in (placeholders or {}).items():
            self.assertIn(placeholder, line)
            line = line.replace(placeholder, value)
        return self.start("sh", "-c", f"exec env {line}", TMPDIR=str(self.folder),
                          PATH=f"{BUILD}:{ENVIRONMENT['PATH']}", **variables)

    def succeed(self, process: Process) -> Process:
        self.assertEqual(process.finish(), 0, process)
        return process

    def await_windows(self, process: Process, program: str, count: int) -> None:
        process.wait_for("rotated files",
                         lambda: len(list(self.profiles.glob(f"{program}-*.jfr"))) >= count)

    def test_every_command_does_what_it_says(self) -> None:
        self.record()
        self.attach()
        self.read()
        self.share()
        self.assertEqual(self.lines, [], "these lines have no test")

    def record(self) -> None:
        java = self.take("java ", {"app.jar": JAR, "10s": "1s"})
        # On its own, redis would listen on every address.
        redis = self.take("LD_PRELOAD=", {"redis-server": "redis-server --port 0 --unixsocket r",
                                          "10s": "1s"})
        Service(java).search_for(java.pid, 1.0)
        self.await_windows(java, "java", 2)
        self.await_windows(redis, "redis-server", 1)

        def redis_has_samples() -> bool:
            self.succeed(self.start("redis-benchmark", "-s", "r", "-t", "set", "-n", "5000"))
            return redis.pid in {each["pid"] for each in top(self.profiles)["processes"]}

        redis.wait_for("its samples", redis_has_samples)
        self.assertEqual((java.stop(), redis.stop()), (143, 0))
        answer = self.check_searches(self.profiles, 1.0)
        self.assertEqual({each["pid"] for each in answer["processes"]}, {java.pid, redis.pid})

        ran = self.succeed(self.take("prof run ", {"app.jar": f"{JAR} --load 1"}))
        self.assertIn("0 failed", ran.out)
        self.assertIn("Search.", ran.err)

    def attach(self) -> None:
        host = self.start(BUILD / "examples/example-service")
        service = Service(host)
        collect = self.take("prof -d ", {"4242": str(host.pid), "-d 30": "-d 1"})
        self.assertEqual(service.search_until_it_ends(collect), 0, collect)
        self.assertIn("<script", (self.folder / "cpu.html").read_text())
        threads = self.succeed(self.take("prof threads ", {"4242": str(host.pid)}))
        self.assertIn("RefreshUntil", threads.out)
        self.assertEqual(host.stop(), 0)

    def read(self) -> None:
        self.assertIn("Search.", self.succeed(self.take("prof top ")).out)
        self.assertIn("cpu: ", self.succeed(self.take("prof diff ", {"14:05": "+1s"})).out)
        self.succeed(self.take("prof convert "))
        self.assertIn("<script", (self.folder / "report.html").read_text())

    def share(self) -> None:
        server = self.take("prof serve ")
        address = server.wait_for(
            "its address", lambda: re.search(r"http://127\.0\.0\.1:\d+/", server.out + server.err))
        with build_opener(ProxyHandler({})).open(address[0]) as page:
            self.assertIn(b"<script", page.read())
        self.assertEqual(server.stop(), 0)

        backend = Backend(self, tls=True)
        self.succeed(self.take("prof push ", {"HOST": backend.address},
                               CURL_CA_BUNDLE=str(backend.certificate)))
        self.assertTrue(backend.got("process_cpu", "scanWholeCatalog"))
