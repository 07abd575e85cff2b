// The Java class that rewritten methods call. It is in java.lang, which every module can read and
// every class loader leaves to the JVM. It calls only native methods, so no probe leads to another.
//
//   public final class LibprofProbe {
//     public static long enter() { return System.nanoTime(); }
//     public static void exit(long start, long threshold, int site) {
//       long end = System.nanoTime();
//       if (end - start >= threshold) {
//         try { record(start, end, site); } catch (StackOverflowError e) {}
//       }
//     }
//     private static native void record(long start, long end, int site);
//     public static native void count(int site);
//   }
//
// Context: allocates; never in a signal handler.
#pragma once

#include <string>

namespace prof {

inline constexpr char kProbeClass[] = "java/lang/LibprofProbe";

struct ProbeMethod {
  const char* name;
  const char* descriptor;
};
inline constexpr ProbeMethod kProbeEnter = {"enter", "()J"};
inline constexpr ProbeMethod kProbeExit = {"exit", "(JJI)V"};
inline constexpr ProbeMethod kProbeRecord = {"record", "(JJI)V"};
inline constexpr ProbeMethod kProbeCount = {"count", "(I)V"};

std::string ProbeClassFile();

}  // namespace prof
