"""How each profiler is loaded, and told the same rates and depth in its own words."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from bench.commands import BenchError

_DEFAULT_DEPTH = "2048"
JAVA_ENGINES = "event=cpu,interval=10ms,alloc=512k,lock=10us,wall=50ms"
NATIVE_ENGINES = "event=cpu,interval=10ms,nativemem=512k,nativelock=10us,wall=50ms"


def _settings(options: str) -> dict[str, str]:
    return {name: value for name, _, value in (item.partition("=") for item in options.split(","))}


@dataclass(frozen=True)
class Profiler:
    """One that takes async-profiler's options, as libprof does. The others translate them."""

    name: str
    library: Path
    options_variable: str = ""
    # What this profiler needs to give whole stacks, and to fail loudly if it cannot start.
    native_options: tuple[str, ...] = ()
    java_options: tuple[str, ...] = ()

    def with_option(self, option: str) -> "Profiler":
        return replace(
            self,
            name=f"{self.name}, {option}",
            native_options=(*self.native_options, option),
            java_options=(*self.java_options, option),
        )

    def variables(self, options: str) -> list[str]:
        """As NAME=VALUE, for a native program."""
        options = ",".join(("start,quiet", options, *self.native_options))
        return [f"LD_PRELOAD={self.library}", f"{self.options_variable}={options}"]

    def java_flags(self, options: str) -> list[str]:
        return [f"-agentpath:{self.library}={self._java_start(options)}"]

    def attachable_flags(self) -> list[str]:
        """For a JVM that it will be attached to."""
        return []

    def start_words(self, pid: int, options: str) -> list[str]:
        """The arguments of `prof` that start it in a running JVM."""
        return ["load", str(pid), str(self.library), "true", self._java_start(options)]

    def stop_words(self, pid: int) -> list[str]:
        return ["load", str(pid), str(self.library), "true", "stop,quiet"]

    def _java_start(self, options: str) -> str:
        return ",".join(("start,quiet", options, *self.java_options))


class FlightRecorder(Profiler):
    """The JDK's own, with only the events that match the options."""

    def java_flags(self, options: str) -> list[str]:
        start = f"-XX:StartFlightRecording={','.join(self._parameters(options))}"
        return [*self.attachable_flags(), "-Xlog:jfr+startup=off", start]

    def attachable_flags(self) -> list[str]:
        return [f"-XX:FlightRecorderOptions=stackdepth={_DEFAULT_DEPTH}"]

    def start_words(self, pid: int, options: str) -> list[str]:
        return ["jcmd", str(pid), "JFR.start", *self._parameters(options)]

    def stop_words(self, pid: int) -> list[str]:
        return ["jcmd", str(pid), "JFR.stop", "name=bench"]

    @staticmethod
    def _parameters(options: str) -> list[str]:
        given = _settings(options)
        events = {"ExecutionSample": [f"period={given.get('interval', '10ms')}"]}
        if "wall" in given:
            events["NativeMethodSample"] = [f"period={given['wall']}"]
        if "alloc" in given:
            # It has no rate in bytes. This is 512k at 500 MB a second.
            events["ObjectAllocationSample"] = ["throttle=1000/s", "stackTrace=true"]
        if "lock" in given:
            events["JavaMonitorEnter"] = [f"threshold={given['lock']}", "stackTrace=true"]
        return ["name=bench", "settings=none", f"filename={given['file']}"] + [
            f"+jdk.{event}#{setting}"
            for event, settings in events.items()
            for setting in ("enabled=true", *settings)
        ]


class Gperftools(Profiler):
    """Its CPU profiler alone: its heap profiler needs its own malloc."""

    def variables(self, options: str) -> list[str]:
        if not os.path.exists(self.library):
            raise BenchError(f"there is no {self.library}; install google-perftools")
        given = _settings(options)
        rate = 1000 // int(given.get("interval", "10ms").removesuffix("ms"))
        return [
            f"LD_PRELOAD={self.library}",
            f"CPUPROFILE={given['file']}",
            f"CPUPROFILE_FREQUENCY={rate}",
        ]


FLIGHT_RECORDER = FlightRecorder("Flight Recorder", Path())
GPERFTOOLS = Gperftools(
    "gperftools", Path(f"/usr/lib/{os.uname().machine}-linux-gnu/libprofiler.so.0")
)
