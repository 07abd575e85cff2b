// Flags that several commands share. The letters are asprof's. Context: constants only.
#pragma once

#include "cli/command.h"

namespace prof {

// What the agent records.
inline constexpr Flag kRecordingFlags[] = {
    {"event", 'e', "EVENT",
     "cpu (the default), wall, alloc, lock, a perf event, or several with commas", "event"},
    {"interval", 'i', "RATE", "Time, bytes or events between samples of the first event",
     "interval"},
    {"alloc", 0, "SIZE", "Add allocations, with this many bytes between samples", "alloc"},
    {"lock", 0, "TIME", "Add lock waits, recording all that take this long", "lock"},
    {"wall", 0, "TIME", "Add wall time, with this time between samples", "wall"},
    {"nativemem", 0, "SIZE", "Add malloc, with this many bytes between samples", "nativemem"},
    {"nativelock", 0, "TIME", "Add pthread lock waits, recording all that take this long",
     "nativelock"},
    {"trace", 0, "METHOD[:TIME]", "Time the calls of a Java method that take this long", "trace"},
    {"proc", 0, "TIME", "Add statistics of the busiest processes, this often", "proc"},
    {"all", 0, "", "Record every event", "all"},
    {"live", 0, "", "Keep the allocations that are still alive, to find leaks", "live"},
    {"nofree", 0, "", "Leave the frees of native blocks out of JFR files", "nofree"},
    {"tlab", 0, "", "Sample Java allocations where a thread's buffer is refilled", "tlab"},
    {"begin", 0, "FUNCTION", "Sample only after a call of this native function", "begin"},
    {"end", 0, "FUNCTION", "Sample only until a call of this one", "end"},
    {"ttsp", 0, "", "Sample only while the JVM is reaching a safepoint", "ttsp"},
    {"nostop", 0, "", "Only mark those windows, and sample all the time", "nostop"},
    {"ratelimit", 0, "LIMITS", "The most samples in a second, as cpu:1000+alloc:200", "ratelimit"},
    {"jfrsync", 0, "SETTINGS", "Add the JVM's own events: default, profile or a .jfc file",
     "jfrsync"},
    {"chunksize", 0, "SIZE", "The size of a JFR chunk", "chunksize"},
    {"chunktime", 0, "TIME", "The length of a JFR chunk", "chunktime"},
    {"clock", 0, "CLOCK", "The clock for JFR's ticks", "clock"},
    {"nobatch", 0, "", "Write each wall sample to JFR as an execution sample", "nobatch"},
    {"jfropts", 0, "OPTIONS", "Has no effect; asprof takes it", "jfropts"},
    {"filter", 0, "THREADS", "Sample only these threads for wall time: ids, ranges or names",
     "filter"},
    {"span", 0, "TIME", "Record all of the program's spans that take this long", "span"},
    {"all-user", 0, "", "Count user mode alone, which takes fewer rights", "alluser"},
    {"target-cpu", 0, "N", "Sample only what runs on this CPU", "target-cpu"},
    {"record-cpu", 0, "", "Give each CPU a root frame", "record-cpu"},
    {"sched", 0, "", "Give each scheduling policy a root frame", "sched"},
    {"jstackdepth", 'j', "N", "The most frames in a stack", "jstackdepth"},
    {"cstack", 0, "MODE", "Native frames: dwarf, vmx, fp or no", "cstack"},
    {"features", 'F', "A,B", "Optional features of the stack walker", "features"},
    {"signal", 0, "SIGNAL", "The signal for CPU timers", "signal"},
    {"memlimit", 0, "SIZE", "The most memory for the profiler to use", "memlimit"},
    {"options", 'O', "OPTIONS", "Further options, as the library takes them", kBareOption},
};

// Where a profile goes.
inline constexpr Flag kOutputFlags[] = {
    {"file", 'f', "FILE", "Where to write; the suffix picks the format", "file"},
    {"output", 'o', "FORMAT",
     "flamegraph, tree, jfr, pprof, otlp, collapsed, flat[=N] or traces[=N]", kBareOption},
    {"title", 0, "TEXT", "The heading of an HTML report", "title"},
    {"minwidth", 0, "PERCENT", "Do not draw frames narrower than this", "minwidth"},
    {"reverse", 0, "", "Merge the flame graph's stacks from the leaf", "reverse"},
    {"inverted", 0, "", "Draw the flame graph the other way up", "inverted"},
    {"source", 0, "URL", "Link frames to an address with {file}, {line} and {commit}", "source"},
    {"commit", 0, "ID", "The commit that the service was built from", "commit"},
    {"tag", 0, "KEY:VALUE", "A label for the whole process", "label"},
    {"service", 0, "NAME", "The name of the service", "service"},
    {"service-version", 0, "TEXT", "The version of the service", "version"},
};

// How frames are spelled, and which stacks are kept.
inline constexpr Flag kStyleFlags[] = {
    {"total", 0, "", "Count nanoseconds or bytes rather than samples", "total"},
    {"samples", 0, "", "Count samples", "samples"},
    {"threads", 't', "", "Give each thread a root frame of its own", "threads"},
    {"simple", 's', "", "Leave packages out of class names", "simple"},
    {"norm", 'n', "", "Normalise the names of lambdas and hidden classes", "norm"},
    {"langnames", 0, "", "Spell Kotlin, Scala and Ballerina as in their source", "langnames"},
    {"sig", 'g', "", "Add method signatures", "sig"},
    {"ann", 'a', "", "Mark Java frames as interpreted, compiled or inlined", "ann"},
    {"lib", 'l', "", "Put the library before each native symbol", "lib"},
    {"dot", 0, "", "Write packages with dots", "dot"},
    {"include", 'I', "FRAME", "Keep only stacks with such a frame; * may stand at either end",
     "include"},
    {"exclude", 'X', "FRAME", "Drop stacks with such a frame", "exclude"},
    {"holders", 0, "", "For locks, show the stacks that held them", "holders"},
    {"foldidle", 0, "", "For wall time, fold threads that wait for work into [idle]", "foldidle"},
};

}  // namespace prof
