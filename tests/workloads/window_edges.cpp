// A library for windows.cpp, whose two edges are hidden and called only from within it.

namespace batch {

volatile long opened, closed;

[[gnu::noinline]] void Open() { opened = opened + 1; }
[[gnu::noinline]] void Close() { closed = closed + 1; }

}  // namespace batch

extern "C" [[gnu::visibility("default")]] void InWindow(void (*work)()) {
  batch::Open();
  work();
  batch::Close();
}
