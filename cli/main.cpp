// The `prof` command.

#include <exception>

#include "cli/dispatch.h"
#include "cli/standard_terminal.h"

int main(int argc, char** argv) {
  using prof::ExitCode;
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
