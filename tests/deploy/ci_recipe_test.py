"""examples/ci/check-regression.sh, on the native example service and its planted regression."""

import os
import re
import shlex
import signal

from deploy.support import BUILD, ENVIRONMENT, EXAMPLES, Case, Process, Service

SERVICE = "echo pid=$$; exec " + shlex.quote(str(BUILD / "examples/example-service"))


class RecipeTest(Case):
    def check(self, old: str, new: str) -> Process:
        return self.start(EXAMPLES / "ci/check-regression.sh", old, new, TMPDIR=str(self.folder),
                          PATH=f"{BUILD}:{ENVIRONMENT['PATH']}")

    def compare(self, new_flags: str, cpu_seconds: float = 1.0) -> Process:
        """Each side gets as much work on a busy machine as on an idle one."""
        recipe = self.check(SERVICE, f"{SERVICE} {new_flags}")
        for side in range(2):
            service = Service(recipe, side)
            pid = int(re.findall(r"pid=(\d+)", recipe.out)[side])
            service.search_for(pid, cpu_seconds)
            os.kill(pid, signal.SIGTERM)
        return recipe

    def test_it_passes_without_a_change(self) -> None:
        recipe = self.compare("")
        self.assertEqual(recipe.finish(), 0, recipe)

    def test_it_fails_on_a_regression_and_names_it(self) -> None:
        # With a second on each side, some 30 requests, the change can be lost in their spread.
        recipe = self.compare("--regress-after 0", cpu_seconds=3)
        self.assertEqual(recipe.finish(), 7, recipe)
        self.assertIn("RankByComparingAllPairs", recipe.out)
        self.assertIn("<script", (self.folder / "diff.html").read_text())

    def test_it_fails_if_the_benchmark_is_too_short_to_tell(self) -> None:
        recipe = self.compare("", cpu_seconds=0.02)
        self.assertEqual(recipe.finish(), 1, recipe)
        self.assertIn("make the benchmark longer", recipe.err)

    def test_it_fails_if_the_benchmark_does(self) -> None:
        recipe = self.check("true", "exit 3")
        self.assertEqual(recipe.finish(), 3, recipe)
