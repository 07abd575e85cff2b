// Takes a `java` command line apart. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <span>
#include <string>
#include <vector>

namespace prof {

struct JavaCommand {
  std::vector<std::string> flags;  // Those for the JVM, not for the program.
  std::string main;                // A class, a jar or a source file. Empty if an @file hides it.
};

// `words` starts with the program's name.
JavaCommand ParseJavaCommand(std::span<const std::string> words);

// "com.shop.Main" for "shop/com.shop.Main", and "app.jar" for "/srv/app.jar".
std::string ShortMainName(absl::string_view main);

// Whether a user may call `main` by this word: in full, or without its folder, module, package or
// suffix.
bool IsNameOfMain(absl::string_view word, absl::string_view main);

}  // namespace prof
