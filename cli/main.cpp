// The `prof` command.

#include <malloc.h>

#include <exception>

#include "cli/dispatch.h"
#include "cli/standard_terminal.h"

int main(int argc, char** argv) {
  using prof::ExitCode;
#ifdef __GLIBC__
  // Each file of a folder needs the same buffers again; keeping them saves a tenth of the time.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
  prof::StandardTerminal terminal;
  ExitCode code = ExitCode::kFailure;
  try {
    code = prof::Dispatch({argv + 1, argv + argc}, terminal);
  } catch (const std::bad_alloc&) {
    terminal.Error("out of memory");
  } catch (const std::exception& error) {
    terminal.Error(error.what());
  }
  if (const prof::Status status = terminal.Finish(); !status.ok()) {
    code = Fail(terminal, ExitCode::kFailure, status.message());
  }
  return static_cast<int>(code);
}
