// A library whose function throws and catches exceptions, for dlopen_storm to load and unload.

namespace {

struct Counted {
  ~Counted() { ++*count; }
  int* count;
};

[[gnu::noinline]] void ThrowFrom(int depth, int* unwound) {
  const Counted counted{unwound};
  if (depth == 0) throw depth;
  ThrowFrom(depth - 1, unwound);
}

}  // namespace

// Whether each exception arrived, and ran every destructor on its way.
extern "C" [[gnu::visibility("default")]] bool ThrowAndCatch() {
  constexpr int kRounds = 10;
  constexpr int kDepth = 8;
  int unwound = 0;
  int caught = 0;
  for (int round = 0; round < kRounds; ++round) {
    try {
      ThrowFrom(kDepth - 1, &unwound);
    } catch (int) {
      ++caught;
    }
  }
  return caught == kRounds && unwound == kRounds * kDepth;
}
