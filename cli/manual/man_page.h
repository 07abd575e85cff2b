// prof(1), made from the table of commands. Context: allocates; never in a signal handler.
#pragma once

#include <string>

namespace prof {

std::string ManPage();

}  // namespace prof
