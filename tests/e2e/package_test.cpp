// What users install: the packages, unpacked far from the build.
#include <filesystem>
#include <fstream>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

std::string Succeed(const TempFolder& folder, const Words& command) {
  const Outcome outcome = Run(folder, command);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

std::string MakePackage(const TempFolder& folder, const std::string& generator) {
  const std::string build = std::filesystem::path(kLibrary).parent_path();
  Succeed(folder,
          {"cpack", "--config", build + "/CPackConfig.cmake", "-G", generator, "-B", "made"});
  Words files = FilesIn(folder / "made");
  std::erase_if(files, [](const auto& path) { return std::filesystem::is_directory(path); });
  REQUIRE(files.size() == 1);
  return files[0];
}

void CheckProfiles(const TempFolder& folder, const std::string& root) {
  const std::string prof = root + "/bin/prof";
  CHECK_THAT(Run(folder, {prof, "run", "-f", "none.jfr", "--", "cat", "/proc/self/maps"}).out,
             HasText(root + "/lib/libprof.so") && !HasText(kLibrary));

  Succeed(folder, {prof, "run", "-f", "native.collapsed", "--", Workload("cpu_burn"), "0.5"});
  CHECK(Stacks::Read(folder / "native.collapsed").Share("main") > 0.9);
  Succeed(folder, BuildJdk().Java({AgentPath("start,file=java.jfr", root + "/lib/libprof.so"),
                                   "AllocationStorm", "0.5"}));
  CHECK_THAT(Succeed(folder, {prof, "top", "java.jfr"}), HasText("AllocationStorm.churn"));

  for (const char* file : {"bin/prof-serve", "share/java/prof.jar", "share/man/man1/prof.1",
                           "share/bash-completion/completions/prof", "share/doc/libprof/LICENSE",
                           "share/doc/libprof/docs/options.md"}) {
    CAPTURE(file);
    CHECK(std::filesystem::file_size(root + "/" + file) > 0);
  }
}

TEST_CASE("the tarball works wherever it is put, also for programs that are built against it") {
  const TempFolder folder;
  const std::string root = folder / "moved";
  std::filesystem::create_directory(root);
  Succeed(folder, {"tar", "-xf", MakePackage(folder, "TGZ"), "--strip-components=1", "-C", root});
  CheckProfiles(folder, root);

  std::ofstream(folder / "user.c") << "#include <prof.h>\n"
                                      "int main(void) { return prof_available() ? 7 : 0; }\n";
  std::ofstream(folder / "CMakeLists.txt") << "cmake_minimum_required(VERSION 3.22)\n"
                                              "project(user C)\n"
                                              "find_package(libprof 0.1 REQUIRED)\n"
                                              "add_executable(user user.c)\n"
                                              "target_link_libraries(user libprof::api)\n";
  Succeed(folder, {"cmake", "-S", ".", "-B", "built", "-DCMAKE_PREFIX_PATH=" + root});
  Succeed(folder, {"cmake", "--build", "built"});
  CHECK(Run(folder, {"built/user"}).status == 0);

  const std::string script =
      "cc user.c $(pkg-config --cflags --libs libprof) && "
      "LD_PRELOAD=$(pkg-config --variable=agent libprof) PROF_OPTIONS=start ./a.out";
  CHECK(Run(folder, {"env", "PKG_CONFIG_PATH=" + root + "/lib/pkgconfig", "sh", "-c", script})
            .status == 7);
}

TEST_CASE("the Debian package has the same tree, its licences and its dependencies",
          "[.][readers]") {
  const TempFolder folder;
  const std::string package = MakePackage(folder, "DEB");
  Succeed(folder, {"dpkg-deb", "--extract", package, "root"});
  CheckProfiles(folder, folder / "root/usr");
  CHECK_THAT(Succeed(folder, {"dpkg-deb", "--field", package, "Depends"}), HasText("libc6 (>="));

  const std::string listed = ReadFile(folder / "root/usr/share/doc/libprof/THIRD-PARTY.md");
  const Words licences = FilesIn(folder / "root/usr/share/doc/libprof/licenses");
  CHECK(licences.size() == 8);
  for (const std::string& licence : licences)
    CHECK_THAT(listed, HasText("`" + std::filesystem::path(licence).stem().string() + "`"));
}

}  // namespace
}  // namespace prof
