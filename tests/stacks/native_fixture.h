// Loads one build of native_fixture.c. Not for signal handlers.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "tests/support/catch.h"

namespace prof {

inline std::string FixturePath(const std::string& name) {
  return PROF_NATIVE_FIXTURES "/lib" + name + ".so";
}

class FixtureLibrary {
 public:
  explicit FixtureLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_LAZY)) {
    REQUIRE(handle_ != nullptr);
  }
  FixtureLibrary(const FixtureLibrary&) = delete;
  FixtureLibrary& operator=(const FixtureLibrary&) = delete;
  ~FixtureLibrary() { dlclose(handle_); }

  uintptr_t AddressOf(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    REQUIRE(address != nullptr);
    return reinterpret_cast<uintptr_t>(address);
  }

  using EntryPoint = void (*)(void (*callback)(), int argument);
  EntryPoint Entry(const char* symbol) const {
    return reinterpret_cast<EntryPoint>(AddressOf(symbol));
  }

 private:
  void* handle_;
};

}  // namespace prof
