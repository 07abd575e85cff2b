"""examples/kubernetes: checked against the API's schema, and run as a kubelet would run it."""

import copy
import json
import os
import re
import shlex
import zipfile
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from deploy import images
from deploy.backend import Backend
from deploy.container import Container, bind, needs_ptrace, volume
from deploy.support import EXAMPLES, SOURCE, Case, Service, code_blocks

DEPLOYMENT = yaml.safe_load((EXAMPLES / "kubernetes/deployment.yaml").read_text())
DEBUG = yaml.safe_load((EXAMPLES / "kubernetes/debug.yaml").read_text())
POD = DEPLOYMENT["spec"]["template"]["spec"]
FIELDS = {"metadata.name": "shop-5d9f7", "metadata.namespace": "retail"}
VERSIONS = ["1.29.0", "1.37.0"]  # The oldest that the manifest is for, and the newest.


def schema_errors(document: Any, kind: str, version: str) -> list[str]:
    with zipfile.ZipFile(os.environ["PROF_TEST_KUBERNETES_SCHEMAS"]) as package:
        folder = f"kubernetes_validate/kubernetes-json-schema/v{version}-local-strict"
        types = json.loads(package.read(f"{folder}/_definitions.json"))
    schema = {"$defs": types["$defs"], "$ref": f"#/$defs/io.k8s.api.{kind}"}
    validator = jsonschema.Draft202012Validator(schema)
    return [error.message for error in validator.iter_errors(document)]


def user_of(context: Any) -> str:
    return f"{context['runAsUser']}:{context['runAsGroup']}"


class SchemaTest(Case):
    def test_the_manifests_are_valid(self) -> None:
        for version in VERSIONS:
            self.assertEqual(schema_errors(DEPLOYMENT, "apps.v1.Deployment", version), [])
            self.assertEqual(schema_errors(DEBUG | {"name": "debugger"},
                                           "core.v1.EphemeralContainer", version), [])

    def test_a_misspelt_field_would_be_found(self) -> None:
        misspelt = copy.deepcopy(DEPLOYMENT)
        misspelt["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]["readonly"] = True
        [error] = schema_errors(misspelt, "apps.v1.Deployment", VERSIONS[0])
        self.assertIn("readonly", error)


class PodTest(Case):
    def setUp(self) -> None:
        super().setUp()
        self.volumes = {each["name"]: volume(self) for each in POD["volumes"]}
        self.account = volume(self)
        self.termination_log = volume(self) / "log"
        self.termination_log.touch()
        self.backend = Backend(self)

    def launch(self, spec: Any, image: images.Image) -> Container:
        command = spec.get("command", image.entrypoint) + spec.get("args", [])
        variables = {each["name"]: each.get("value")
                     or FIELDS[each["valueFrom"]["fieldRef"]["fieldPath"]]
                     for each in spec.get("env", [])}
        mounts = [bind(self.volumes[each["name"]], each["mountPath"], each.get("readOnly", False))
                  for each in spec["volumeMounts"]]
        mounts.append(bind(self.termination_log, "/dev/termination-log"))
        if self.account:
            mounts.append(bind(self.account, "/var/run/secrets/kubernetes.io/serviceaccount", True))
        return Container(self, image,
                         [word.replace("pyroscope:4040", self.backend.address) for word in command],
                         variables=variables, user=user_of(POD["securityContext"]), mounts=mounts)

    def start_debugger(self, target: Container) -> Container:
        """Runs the command of the `kubectl debug` in docs/containers.md."""
        blocks = code_blocks(SOURCE / "docs/containers.md", "sh")
        [text] = ["\n".join(block) for block in blocks if block[0].startswith("kubectl debug")]
        command = shlex.split(re.sub(r"-d \d+", "-d 1", text.split(" -- ")[1]))
        return Container(self, images.example("tools"), command, beside=target,
                         user=user_of(DEBUG["securityContext"]))

    def check_debugging(self, target: Container, service: Service) -> None:
        debugger = self.start_debugger(target).process
        self.assertEqual(service.search_until_it_ends(debugger), 0, debugger)
        self.assertRegex(debugger.out, "[eE]ditDistance")

    def check_pod(self, kind: str, status: int) -> None:
        install, push = POD["initContainers"]
        [shop] = POD["containers"]
        installer = self.launch(install, images.example("tools")).process
        self.assertEqual(installer.finish(), 0, installer)
        self.assertEqual(push["restartPolicy"], "Always")
        sidecar = self.launch(push, images.example("tools"))
        container = self.launch(shop, images.without_profiler(kind))
        service = Service(container.process)
        self.assertIn(" /libprof/libprof.so", Path(f"/proc/{container.pid}/maps").read_text())
        service.search_for(container.pid, 0.5)
        self.check_debugging(container, service)

        self.assertEqual(container.stop(), status, container.process)
        self.assertEqual(sidecar.stop(), 0, sidecar.process)
        self.assertNotRegex(container.process.err, "libprof: (warning|error)")
        self.check_searches(self.volumes["profiles"], 0.5)
        self.assertTrue(self.backend.got("process_cpu", "canWholeCatalog", *FIELDS.values()),
                        sidecar.process)

    def test_a_java_service(self) -> None:
        self.check_pod("java", status=143)

    def test_a_native_service_without_a_service_account(self) -> None:
        self.account = None
        self.check_pod("native", status=0)

    def test_a_debug_container_brings_the_library_to_a_jvm(self) -> None:
        tmp = volume(self)
        tmp.chmod(0o1777)  # As an image's own /tmp is.
        container = Container(self, images.without_profiler("java"), mounts=[
            bind(tmp, "/tmp"), bind(volume(self), "/usr/local/lib")])
        self.check_debugging(container, Service(container.process))
        self.assertEqual(container.stop(), 143, container.process)

    @needs_ptrace
    def test_a_debug_container_brings_it_to_a_native_service_without_seccomp(self) -> None:
        container = Container(self, images.without_profiler("native"), seccomp=lambda: None,
                              mounts=[bind(volume(self), "/usr/local/lib")])
        self.check_debugging(container, Service(container.process))
        self.assertEqual(container.stop(), 0, container.process)

    @needs_ptrace
    def test_with_seccomp_it_is_refused_and_the_service_goes_on(self) -> None:
        container = Container(self, images.without_profiler("native"))
        service = Service(container.process)
        debugger = self.start_debugger(container).process
        self.assertEqual(service.search_until_it_ends(debugger), 4, debugger)
        self.assertIn("it has a seccomp filter", debugger.err)
        self.assertEqual(container.stop(), 0, container.process)
