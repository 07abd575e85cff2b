#include "host/modules.h"

#include <atomic>
#include <list>
#include <thread>

#include "host/fault_guard.h"
#include "tests/stacks/native_fixture.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

void InProgram() {}
uintptr_t ProgramPc() { return reinterpret_cast<uintptr_t>(&InProgram); }

TEST_CASE("Modules lists the program first, and finds only code") {
  Modules modules;
  CHECK(modules.Refresh());
  CHECK_FALSE(modules.Refresh());
  const auto program = modules.Loaded().front();
  CHECK(program->is_program);
  CHECK(program->path == std::filesystem::read_symlink("/proc/self/exe").string());
  CHECK(modules.FindCode(ProgramPc()).value().module_id == program->id);
  CHECK_FALSE(modules.FindCode(0));
  CHECK_FALSE(modules.FindCode(reinterpret_cast<uintptr_t>(&modules)));
  CHECK_FALSE(modules.FindCode(program->code.end));
}

TEST_CASE("Modules follows a library that is loaded, unloaded and loaded again") {
  InstallFaultGuard();
  Modules modules;
  modules.Refresh();
  std::optional<FixtureLibrary> library(FixturePath("red"));
  const uintptr_t pc = library->AddressOf("chain");
  const ModuleCode early = modules.FindCode(pc).value();
  CHECK(early.module_id == 0);
  CHECK(modules.Identify(pc, early.tag) == nullptr);

  CHECK(modules.Refresh());
  const ModuleCode known = modules.FindCode(pc).value();
  CHECK(known.eh_frame_hdr == early.eh_frame_hdr);
  const auto module = modules.Identify(pc, known.tag);
  REQUIRE(module != nullptr);
  CHECK(module->path == FixturePath("red"));
  CHECK(modules.Identify(pc, early.tag) == module);

  library.reset();
  CHECK_FALSE(modules.FindCode(pc));
  CHECK(modules.Refresh());
  CHECK(modules.Identify(pc, known.tag) == module);
  CHECK(modules.Identify(pc, 0) == nullptr);

  for (size_t i = 0; i < Modules::kMaxUnloaded; ++i) {
    library.emplace(FixturePath("red"));
    modules.Refresh();
    REQUIRE(modules.FindCode(library->AddressOf("chain")).value().module_id > module->id);
    library.reset();
    modules.Refresh();
  }
  CHECK(modules.Identify(pc, known.tag) == nullptr);
}

TEST_CASE("Modules holds many libraries, and makes relative paths absolute") {
  const TempFolder folder;
  const std::string bytes = ReadFile(FixturePath("red"));
  std::list<FixtureLibrary> libraries;
  for (int i = 0; i < 150; ++i) {
    const std::string path = folder / ("lib" + std::to_string(i) + ".so");
    WriteFile(path, bytes);
    libraries.emplace_back("./" + std::filesystem::relative(path).string());
  }
  Modules modules;
  modules.Refresh();
  int i = 0;
  for (const FixtureLibrary& library : libraries) {
    const uintptr_t pc = library.AddressOf("chain");
    const std::filesystem::path path = modules.Identify(pc, modules.FindCode(pc).value().tag)->path;
    CHECK(path.is_absolute());
    CHECK(std::filesystem::equivalent(path, folder / ("lib" + std::to_string(i++) + ".so")));
  }
}

TEST_CASE("Searches stay right while other threads refresh") {
  InstallFaultGuard();
  Modules modules;
  modules.Refresh();
  const auto stable = modules.Loaded();
  std::atomic<bool> done = false;
  std::atomic<int> wrong = 0;
  std::thread refresher([&] {
    while (!done) {
      modules.Refresh();
      std::this_thread::yield();
    }
  });
  std::thread searcher([&] {
    while (!done) {
      for (const auto& module : stable) {
        const uintptr_t pc = module->code.begin;
        const std::optional<ModuleCode> code = modules.FindCode(pc);
        if (!code || code->code.end != module->code.end) ++wrong;
        if (code && code->module_id != 0 && code->module_id != module->id) ++wrong;
      }
    }
  });
  for (int i = 0; i < 300; ++i) {
    const FixtureLibrary library(FixturePath(i % 2 == 0 ? "red" : "tan"));
    modules.Refresh();
  }
  done = true;
  refresher.join();
  searcher.join();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace prof
