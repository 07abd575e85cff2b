"""The images of examples/container, and the README's line for a Dockerfile."""

from pathlib import Path

from deploy import images
from deploy.container import Container, bind, needs_ptrace
from deploy.support import BUILD, PROF, SOURCE, Case, Service, code_blocks, run

USER = 10001


class ContainerTest(Case):
    def test_the_image_to_copy_from_has_only_two_programs_and_licences(self) -> None:
        root = images.unpack(images.libprof()).root
        files = {path.relative_to(root) for path in root.rglob("*") if path.is_file()}
        documents = {path for path in files if path.is_relative_to("share/doc/libprof")}
        self.assertEqual(files - documents, {Path("bin/prof"), Path("lib/libprof.so")})
        self.assertLess({"LICENSE", "THIRD-PARTY.md", "zlib1g-dev.txt"},
                        {path.name for path in documents})

    def test_the_java_image(self) -> None:
        self.check_service("java", status=143)

    def test_the_native_image(self) -> None:
        self.check_service("native", status=0)

    def check_service(self, kind: str, status: int) -> None:
        plain = Container(self, images.without_profiler(kind))
        Service(plain.process).get("/search")
        self.assertEqual(plain.stop(), status, plain.process)

        image = images.example(kind)
        # A new volume gets the owner and mode of the image's folder.
        profiles = self.folder / "profiles"
        run("cp", "-a", image.root / "profiles", profiles)
        container = Container(self, image, mounts=[bind(profiles, "/profiles")])
        service = Service(container.process)
        service.search_for(container.pid, 1.0)
        for path in ["/orders", "/report", "/rates"] * 3:
            service.get(path)
        finished = set(profiles.glob("*.jfr"))
        self.assertEqual(container.stop(), status, container.process)
        self.assertNotRegex(container.process.err, "libprof: (warning|error)")

        self.assertEqual(list(profiles.glob(".*")), [], "a window was left open")
        last = set(profiles.iterdir()) - finished
        self.assertEqual({file.stat().st_uid for file in last}, {USER})
        answer = self.check_searches(profiles, 1.0)
        self.assertEqual([each["pid"] for each in answer["processes"]], [1])
        self.assertRegex(run(PROF, "convert", profiles, "-e", "cpu", "-o", "text"),
                         r"== cpu: .*\(ctimer")
        self.assertRegex(run(PROF, "top", profiles, "-e", "alloc", "--sort", "total", "--limit",
                             "0"), "[cC]oncatenateRows")

    @needs_ptrace
    def test_the_readmes_line_is_enough_to_profile_a_container(self) -> None:
        [[line]] = code_blocks(SOURCE / "README.md", "dockerfile")
        images.libprof()
        lines = [f"FROM {images.native_base()}", "COPY example-service /", line]
        image = images.unpack(images.build_text("readme", lines, BUILD / "examples"))
        container = Container(self, image, ["/example-service"], user=f"{USER}:{USER}")
        service = Service(container.process)
        collect = container.execute("prof", "-d", "1", "1")
        self.assertEqual(service.search_until_it_ends(collect), 0, collect)
        self.assertIn("EditDistance", collect.out)
        self.assertEqual(container.stop(), 0)
