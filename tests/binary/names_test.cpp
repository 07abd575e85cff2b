// Names that are not in a file's own .symtab, or not in C++'s mangling.

#include <absl/strings/str_cat.h>

#include <filesystem>

#include "binary/debug_files.h"
#include "binary/demangle.h"
#include "binary/symbol_lookup.h"
#include "binary/symbol_table.h"
#include "tests/stacks/native_fixture.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

// What the fixture's function of this name is called, going by the file at `path`.
std::string NameFrom(const std::string& path, const std::string& root, const char* function) {
  std::unique_ptr<ElfFile> file = ElfFile::Open(path);
  const char* const twin = file->BuildId().empty() ? "red_no_id" : "red";
  const uintptr_t address =
      LookUpSymbol(*ElfFile::Open(FixturePath(twin)), function).at(0).entry.st_value;
  std::unique_ptr<ElfFile> debug_file = OpenDebugFile(*file, path, root);
  return SymbolTable(std::move(file), std::move(debug_file)).Find(address).value().name;
}

void Place(const std::string& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  fs::copy_file(from, to, fs::copy_options::overwrite_existing);
}

TEST_CASE("A debug file is found by its link, and only if it belongs") {
  const std::string name = GENERATE("linked", "linked_no_id");
  const TempFolder folder;
  const std::string library = folder / "lib/any.so";
  const std::string place = std::array{folder / "lib", folder / "lib/.debug",
                                       folder / "root" + folder / "lib"}[GENERATE(0, 1, 2)];
  const std::string debug_file = absl::StrCat(place, "/lib", name, ".so.debug");
  Place(FixturePath(name), library);
  Place(FixturePath(name == "linked" ? "tan" : "tan_no_id"), debug_file);
  CHECK(NameFrom(library, folder / "root", "red_varying").empty());
  Place(FixturePath(name) + ".debug", debug_file);
  CHECK(NameFrom(library, folder / "root", "red_varying") == "red_varying");
}

TEST_CASE("A debug file is found by build id") {
  const TempFolder folder;
  const std::string id = ElfFile::Open(FixturePath("linked"))->BuildId();
  Place(FixturePath("linked"), folder / "any.so");
  Place(FixturePath("linked") + ".debug",
        absl::StrCat(folder / ".build-id/", id.substr(0, 2), "/", id.substr(2), ".debug"));
  CHECK(NameFrom(folder / "any.so", folder.path(), "red_varying") == "red_varying");
}

TEST_CASE("MiniDebugInfo's names join the exported ones") {
  for (const char* function : {"red_varying", "red_recurse"}) {
    CHECK(NameFrom(FixturePath("mini"), "/dev/null", function) == function);
  }
}

TEST_CASE("Rust's symbols are demangled") {
  const auto name = [](const std::string& symbol) { return Demangle(symbol).name; };
  CHECK(name("_ZN3app4work17h0123456789abcdefE.llvm.123") == "app::work");
  CHECK(name("_ZN45_$LT$app..Job$u20$as$u20$core..ops..Drop$GT$x4drop17h0123456789abcdefE") ==
        "<app::Job as core::ops::Drop>x::drop");
  CHECK(name("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE") ==
        "app::main::{{closure}}");
  CHECK(name("_ZN3app4workE") == "app::work");

  CHECK(name("_RNvCs1a_3app4work") == "app::work");
  CHECK(name("_RNCNvC3app4mains_0B3_") == "app::main::{closure#1}");
  CHECK(name("_RNvMC3appNtB2_3Job3run") == "<app::Job>::run");
  CHECK(name("_RNvXC3appNtB2_3JobNtB2_4Task3run") == "<app::Job as app::Task>::run");
  CHECK(name("_RINvC3app1fRL_SQhTlEAbj10_Kln5_Kb1_E") ==
        "app::f::<&[&mut u8], (i32,), [bool; 16], -5, true>");
  CHECK(name("_RINvC3app1fFUKCPeEzDNtB2_1Tp4ItemuEL_E") ==
        R"(app::f::<unsafe extern "C" fn(*const str) -> !, dyn app::T<Item = ()>>)");

  // Cut short, referring to itself, and nested without end.
  for (const std::string& bad : {std::string("_RNvC3app4wo"), std::string("_RNvB_1a"),
                                 "_RINvC1a1b" + std::string(5000, 'S')}) {
    CHECK(name(bad) == bad);
  }
}

}  // namespace
}  // namespace prof
