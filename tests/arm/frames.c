// Spends equal CPU time in frames of the shapes that an aarch64 walk must get out of, each under a
// function of its own. Usage: frames CPU_SECONDS_EACH
#include <alloca.h>
#include <signal.h>

#include "tests/workloads/workload.h"

static volatile long sink = 1;
static char text[4096];

// Like hand-written ciphers, these have no unwind rules. The second saves no frame pointer.
void BareLeaf(long rounds);
void BareCaller(long rounds, void (*callee)(long));
__asm__(
    ".text; .p2align 2\n"
    ".type BareLeaf, %function; BareLeaf:\n"
    "  sub sp, sp, 64; stp x19, x20, [sp, 16]; mov x19, x0\n"
    "1: cbz x19, 2f; sub x19, x19, 1; b 1b\n"
    "2: ldp x19, x20, [sp, 16]; add sp, sp, 64; ret\n"
    ".size BareLeaf, . - BareLeaf\n"
    ".type BareCaller, %function; BareCaller:\n"
    "  stp x30, x29, [sp, -48]!; mov x29, 0; blr x1; ldp x30, x29, [sp], 48; ret\n"
    ".size BareCaller, . - BareCaller\n");

OWN_FRAME static void Keep(void* space) { __asm__ volatile("" : : "r"(space) : "memory"); }

OWN_FRAME static void Large(void) {
  char space[70000];
  Keep(space);
  Burn(20000);
}

OWN_FRAME static void Growing(void) {
  Keep(alloca(sink * 2000));
  Burn(20000);
}

OWN_FRAME static void Brief(int depth) {  // NOLINT(misc-no-recursion)
  if (depth > 0) Brief(depth - 1);
  sink += 0;
}

OWN_FRAME static void OnSignal(int signo) { Burn(10000L * signo); }

#define SHAPE(name, work)                            \
  OWN_FRAME static void name(double until) {         \
    for (double next = 0; !HasUsed(until, &next);) { \
      for (int i = 0; i < 20; ++i) (work);           \
    }                                                \
  }

SHAPE(InLeaf, Burn(20000))
SHAPE(InLarge, Large())
SHAPE(InGrowing, Growing())
SHAPE(InPrologues, Brief(8))
SHAPE(InLibc, (Keep(text), sink += (long)strlen(text)))
SHAPE(InVdso, WallSeconds())
SHAPE(InBareLeaf, BareLeaf(20000))
SHAPE(InBareCaller, BareCaller(20000, Burn))
SHAPE(InHandler, raise(SIGUSR1))

int main(int argc, char** argv) {
  static void (*const kShapes[])(double) = {InLeaf, InLarge,    InGrowing,    InPrologues, InLibc,
                                            InVdso, InBareLeaf, InBareCaller, InHandler};
  const double each = NumberArgument(argc, argv, 1);
  const double began = ThreadCpuSeconds();
  signal(SIGUSR1, OnSignal);
  for (size_t i = 0; i < sizeof kShapes / sizeof *kShapes; ++i) {
    kShapes[i](ThreadCpuSeconds() + each);
  }
  return Report(sink == 1, "cpu_ms=%.1f", (ThreadCpuSeconds() - began) * 1e3);
}
